"""The terms and prior that each model chooses."""
