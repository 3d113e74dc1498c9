"""Gibbs updates under linked shrinkage."""
