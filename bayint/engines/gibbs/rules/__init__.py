"""Gibbs updates under the horseshoe."""
