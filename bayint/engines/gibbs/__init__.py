"""The built-in engine. docs/samplers.md describes it."""
