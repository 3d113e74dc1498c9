"""The command line. `commands` and what it imports stay light, so that --help is quick."""
