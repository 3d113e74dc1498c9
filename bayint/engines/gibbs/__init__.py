"""The built-in engine. docs/methods/samplers.md describes it."""
