"""Shapley values without a closed form: conditional ones, and those of any function.

coalitions -> an approach completes each row -> the worth of each coalition -> solve
"""
