"""Values that stand far apart from the rest of a column, as missing codes such as 999 do."""

import numpy as np

from bayint._support.arrays import Floats

_MOST_FAR = 0.1  # of the rows, on either side
_LEAST_VALUES = 5  # distinct ones among the rest; with fewer, a gap must be wider still
_WIDE_ON_A_SCALE = 10  # in a column of a few values only, such as answers from 1 to 4


def usual_range(ordered: Floats) -> tuple[float, float]:
    """The least and greatest of the sorted values, but for those beyond a wide gap.

    A gap is wide if it is more than the whole range of the values inside it.
    """
    n_outer = int(_MOST_FAR * len(ordered)) + 1
    first, last = n_outer, len(ordered) - 1 - n_outer
    if first >= last:
        return float(ordered[0]), float(ordered[-1])
    is_scale = np.count_nonzero(np.diff(ordered)) < 2 * _LEAST_VALUES
    while True:  # widen the range until it reaches no further value
        reach = ordered[last] - ordered[first]
        distinct = 1 + np.count_nonzero(
            np.diff(ordered[first : last + 1 : 1 + len(ordered) // 999])
        )
        wider_first = int(ordered.searchsorted(ordered[first] - reach))
        wider_last = int(ordered.searchsorted(ordered[last] + reach, "right")) - 1
        if (wider_first, wider_last) != (first, last):
            first, last = wider_first, wider_last
        elif distinct >= _LEAST_VALUES or (first, last) == (0, len(ordered) - 1):
            return float(ordered[first]), float(ordered[last])
        else:  # take in the nearest value
            below = ordered[first] - ordered[first - 1] if first else np.inf
            above = ordered[last + 1] - ordered[last] if last < len(ordered) - 1 else np.inf
            if is_scale and min(below, above) > _WIDE_ON_A_SCALE * reach > 0:
                return float(ordered[first]), float(ordered[last])
            first, last = first - int(below <= above), last + int(above <= below)
