"""How labels, numbers and missing values are written in a single cell."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

# "None" is not among them: it is a common answer. "." is from SAS and Stata, "#NULL!" from SPSS.
MISSING = {"", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "<NA>", "#N/A", "#NULL!", "."}

OTHER_MARK = {".": ",", ",": "."}
_NUMBER = {
    mark: re.compile(rf"[-+]?((\d+[{mark}]?\d*|[{mark}]\d+)(e[-+]?\d+)?|inf(inity)?)", re.I)
    for mark in OTHER_MARK
}
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{other}]\d{{3}})+([{mark}]\d*)?")
    for mark, other in OTHER_MARK.items()
}


def as_label(cell: object) -> str:
    """The text as it looks: no spaces around it, one spelling of each accent, and 1 for 1.0."""
    if isinstance(cell, str):
        return unicodedata.normalize("NFC", cell).replace("\xa0", " ").strip()
    return str(cell).removesuffix(".0")


def folded(label: str) -> str:
    """Without what typists vary: case, spacing, full-width letters and a final full stop."""
    return " ".join(unicodedata.normalize("NFKC", label).lower().rstrip(".").split()) or label


def as_number(text: str, decimal: str, thousands: bool = False) -> float | None:
    """The number in `text`, if any; an int if written as one, since a float could lose digits."""
    if thousands and _GROUPED[decimal].fullmatch(text):
        text = text.replace(OTHER_MARK[decimal], "")
    if not _NUMBER[decimal].fullmatch(text):
        return None
    whole = len(text) <= 18 and text.lstrip("+-").isdecimal()
    return int(text) if whole else float(text.replace(decimal, "."))


def decimal_mark(texts: Iterable[str]) -> str | None:
    """The mark of most numbers that can be read in only one way, which 1.234 and 1,234 cannot."""
    votes = Counter(
        mark
        for text in map(str.strip, texts)
        for mark, other in OTHER_MARK.items()
        if mark in text and _NUMBER[mark].fullmatch(text) and not _GROUPED[other].fullmatch(text)
    )
    return max(votes, key=votes.__getitem__, default=None)
