"""Show an object as labelled facts, in a terminal and in Jupyter."""

import html
import textwrap
from abc import ABC, abstractmethod

_WIDTH = 100


class Printable(ABC):
    @abstractmethod
    def _facts(self) -> dict[str, str]:
        """Plain text by label."""

    def __repr__(self) -> str:
        facts = self._facts()
        margin = max(map(len, facts)) + 4
        lines = [
            textwrap.fill(
                text,
                _WIDTH,
                initial_indent=f"  {label}".ljust(margin),
                subsequent_indent=" " * margin,
                break_long_words=False,
                break_on_hyphens=False,
            )
            for label, text in facts.items()
        ]
        return "\n".join([f"bayint.{type(self).__name__}", *lines])

    def _repr_html_(self) -> str:
        left = 'style="text-align: left; vertical-align: top"'
        rows = "".join(
            f"<tr><th {left}>{html.escape(label)}</th><td {left}>{html.escape(text)}</td></tr>"
            for label, text in self._facts().items()
        )
        # The classes stop Jupyter from reading a $ in a column's name as mathematics.
        return (
            '<table class="tex2jax_ignore mathjax_ignore">'
            f"<caption {left}>bayint.{type(self).__name__}</caption>{rows}</table>"
        )
