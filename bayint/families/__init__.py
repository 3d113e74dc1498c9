"""An outcome a file: all that the rest of the package needs to know of it."""
