"""Time to an event, with proportional hazards. docs/methods/survival.md has the method."""
