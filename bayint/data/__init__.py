"""Frames in, arrays out: checks, column kinds and coding."""
