"""The Stan engine."""
