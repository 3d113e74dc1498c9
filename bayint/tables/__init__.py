"""Tables for print: the cohort, and the effects."""
