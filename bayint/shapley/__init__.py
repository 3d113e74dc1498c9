"""Shapley values of every posterior draw."""
