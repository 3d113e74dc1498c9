"""A self-contained page about a fit, which shows no single participant."""
