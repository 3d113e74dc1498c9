"""The two ways to sample a posterior, and the diagnostics that they share."""
