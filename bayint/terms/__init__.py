"""The one representation of a model: terms, their factors, and how they read."""
