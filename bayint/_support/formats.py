"""Numbers as a reader wants to see them."""

import math
from collections.abc import Iterable

MINUS = "\N{MINUS SIGN}"
_MOST_DECIMALS = 12


def figure(value: float, digits: int = 3) -> str:
    """So many significant digits, but with every digit before the point."""
    if 10**digits <= abs(value) + 0.5 < 1e15:
        text = f"{value:,.0f}"
    elif 10.0**-_MOST_DECIMALS < abs(value) < 1e-4:  # where Python would turn to an exponent
        text = f"{value:.{digits - 1 - math.floor(math.log10(abs(value)))}f}".rstrip("0")
    else:
        text = f"{value:,.{digits}g}"
    return signed(text)


def signed(numbers: str) -> str:
    return numbers.replace("-", MINUS)


def decimals_for(spread: float, digits: int = 2) -> int:
    """The decimals that give a width or an sd so many significant digits."""
    if not 0 < spread < math.inf:
        return digits
    return min(max(digits - 1 - math.floor(math.log10(spread)), 0), _MOST_DECIMALS)


def round_unit(spread: float) -> float:
    """The largest 1, 2 or 5 times a power of ten that is within it."""
    exponent = math.floor(math.log10(spread))
    return max(float(f"{k}e{exponent}") for k in (1, 2, 5) if k == 1 or k * 10**exponent <= spread)


def fixed(value: float, decimals: int) -> str:
    """Without a sign on zero, or a comma that could be taken for one between two numbers."""
    return f"{value:z.{decimals}f}" if abs(value) < 1e15 else f"{value:.3g}"


def with_interval(
    mean: float, lower: float, upper: float, is_ratio: bool = False, least_decimals: int = 0
) -> str:
    """As in "1.32 (1.10, 1.58)". A ratio has two decimals, unless it needs more."""
    decimals = max(decimals_for(upper - lower), least_decimals)
    if is_ratio:
        decimals = max(2, decimals_for((upper - lower) / 2, 1), decimals_for(lower, 1))
    return bracketed((mean, lower, upper), decimals)


def bracketed(values: Iterable[float], decimals: int) -> str:
    first, *others = (fixed(value, decimals) for value in values)
    return f"{first} ({', '.join(others)})"


def probability(value: float) -> str:
    return "<0.001" if value < 0.001 else f"{value:.{3 if value < 0.1 else 2}f}"


def sentence_case(text: str) -> str:
    return text[:1].upper() + text[1:]
