"""The rule ensemble: conditions, where rules come from, and the model."""
