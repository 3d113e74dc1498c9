"""Time to an event, with proportional hazards. docs/survival.md has the method."""
