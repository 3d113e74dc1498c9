"""Plots. Only this package imports matplotlib."""
