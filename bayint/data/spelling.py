"""How labels, numbers and missing values are written in a single cell."""

import math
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
_THOUSANDS = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{other}\s'\u2019])\d{{3}}(\1\d{{3}})*([{mark}]\d*)?")
    for mark, other in OTHER_MARK.items()
}
_CURRENCY = "[$€£¥₹]"
_QUANTITY = re.compile(  # 21 000, 1,23,456, € 5, 12% or 72 kg
    rf"[-+\u2212]?{_CURRENCY}?\s?-?[.,]?\d[\d.,\s'\u2019]*(e[-+]?\d+|%|{_CURRENCY}|\s[^\W\d]\S*)?",
    re.IGNORECASE,
)
_SPREADSHEET_ERROR = re.compile(  # in any language: #DIV/0!, #¿NOMBRE?, #N/B, #NV, Err:502, ####
    r"#[¡¿]?[^\W\da-z][^\sa-z]+[!?]|#[^\W\d]/[^\W\d]|#(NV|GETTING_DATA|#{3,})|Err:\d{3}"
)


def as_label(cell: object) -> str:
    """The text as it looks: no spaces around it, one spelling of each accent, and 1 for 1.0."""
    if isinstance(cell, str):
        return unicodedata.normalize("NFC", cell).replace("\xa0", " ").strip()
    return str(cell).removesuffix(".0")


def folded(label: str) -> str:
    """Without what typists vary: case, spacing, full-width letters and a final full stop."""
    return " ".join(unicodedata.normalize("NFKC", label).lower().rstrip(".").split()) or label


def as_number(text: str, decimal: str, thousands: bool = False) -> float | None:
    """The number in `text`, if any; an int if written as one, since a float could lose digits.

    Spaces and apostrophes may always separate thousands, and the other mark if `thousands`.
    """
    text = text.replace("\u2212", "-")  # the typographic minus
    grouped = _THOUSANDS[decimal].fullmatch(text)
    if grouped and (thousands or grouped[1] not in OTHER_MARK):
        text = text.replace(grouped[1], "")
    if not _NUMBER[decimal].fullmatch(text):
        return None
    whole = len(text) <= 18 and text.lstrip("+-").isdecimal()
    return int(text) if whole else float(text.replace(decimal, "."))


def possible_marks(text: str) -> list[str]:
    """The decimal marks with which `text` is a number: both for 1.234, and one for 1.234,5."""
    return [mark for mark in OTHER_MARK if as_number(text, mark, thousands=True) is not None]


def decimal_mark(texts: Iterable[str]) -> str | None:
    """The mark of most numbers that can be read in only one way."""
    marked = (text.strip() for text in texts if "." in text or "," in text)
    votes = Counter(marks[0] for marks in map(possible_marks, marked) if len(marks) == 1)
    return max(votes, key=votes.__getitem__, default=None)


def has_two_readings(text: str) -> bool:
    """As 1.234 and 1,234 have."""
    return re.fullmatch(r"[-+\u2212]?[1-9]\d{0,2}[.,]\d{3}", text) is not None


def has_thousands(text: str) -> bool:
    """Whether it is a number that surely has separators, as 21 000 and 1.234,5 but not 1.234."""
    grouped = any(pattern.fullmatch(text) for pattern in _THOUSANDS.values())
    return grouped and not has_two_readings(text)


def is_quantity(text: str) -> bool:
    """Whether a reader would take it for a number, with any separators, currency or unit."""
    return _QUANTITY.fullmatch(text) is not None


def is_spreadsheet_error(text: str) -> bool:
    return _SPREADSHEET_ERROR.fullmatch(text) is not None


def level_order(label: str) -> tuple[float, str]:
    """A sort key: number codes by value, so that 3 precedes 12, and then other text."""
    number = as_number(label.strip().replace(",", "."), ".")
    return math.inf if number is None else number, label
