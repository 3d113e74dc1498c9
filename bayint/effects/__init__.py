"""What the fitted model predicts if a predictor is changed, and the others stay as they are."""
