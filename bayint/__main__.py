"""`python -m bayint`."""

from bayint.cli.commands import main

if __name__ == "__main__":
    main(prog_name="bayint")
