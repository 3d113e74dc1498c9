"""bayint's own errors and warnings, whose messages each interface puts in its own words.

A message is a series of parts. Plain text, which may quote the user's data, is never altered:

    raise InputError(
        f"Column {name!r} has gaps. ",
        Remedy("Pass {missing}, or leave it out with {exclude}.", missing="drop"),
    )

In Python that ends 'Pass missing="drop", or leave it out with exclude=.', and on the command line
'Pass --missing drop, or leave it out with --exclude.'. Any other error is a fault in bayint.
"""

import json
from dataclasses import dataclass
from string import Formatter
from typing import Any, LiteralString, TypeAlias, assert_never


class Remedy:
    """Fixed text in which each {field} is an argument; a keyword gives it a value.

    Never an f-string, since the user's data may hold braces.
    """

    def __init__(self, template: LiteralString, /, **values: Any) -> None:
        self.template, self.values = template, values


@dataclass(frozen=True)
class Name:
    """An argument as a word in a sentence: draws, or --draws."""

    argument: str


@dataclass(frozen=True)
class Wording:
    """Text that differs altogether, such as advice to call a method of pandas."""

    python: "Message"
    command: "Message" = ""


Message: TypeAlias = "str | Remedy | Name | Wording | Explained | tuple[Message, ...]"


class Interface:
    """Puts a message in the words of Python. The command line overrides the last three methods."""

    def say(self, part: Message) -> str:
        match part:
            case str():
                return part
            case tuple():
                return "".join(map(self.say, part))
            case Explained():
                return self.say(part.parts)
            case Remedy():
                return "".join(
                    text + (self.argument(name, part.values.get(name, ...)) if name else "")
                    for text, name, _, _ in Formatter().parse(part.template)
                )
            case Name():
                return self.name(part.argument)
            case Wording():
                return self.say(self.choose(part))
            case _:
                assert_never(part)

    def argument(self, name: str, value: Any) -> str:
        """`value` is ... if the message suggests none."""
        if isinstance(value, str):
            return f"{name}={json.dumps(value, ensure_ascii=False)}"
        return f"{name}=" if value is ... else f"{name}={value!r}"

    def name(self, argument: str) -> str:
        return argument

    def choose(self, wording: Wording) -> Message:
        return wording.python


class Explained(Exception):
    """Something that bayint foresaw, and explains to the user."""

    def __init__(self, *parts: Message) -> None:
        super().__init__(Interface().say(parts))
        self.parts = parts


class InputError(Explained, ValueError):
    """Data or an argument that cannot be used."""


class InputTypeError(Explained, TypeError):
    """Data or an argument of the wrong type."""


class SetupError(Explained, RuntimeError):
    """A program that bayint needs is absent, or does not work."""


class BayintWarning(Explained, UserWarning):
    """Use as `warnings.warn(BayintWarning(...), stacklevel=...)`."""
