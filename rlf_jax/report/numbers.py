"""A measured value in print."""

import math

_SIGNIFICANT, _MOST_ADDED = 3, 3  # Digits.


def with_error(
    value: float, error: float | None = None, decimals: int | None = None, signed: bool = False
) -> str:
    """A value and its standard error to the same decimal place, with no negative zero.

    Without `decimals` the value has three significant digits. Either way it gets more where the
    error would otherwise print as zero.

    >>> with_error(2.0004, 0.018), with_error(0.000534, 1e-5), with_error(1234.5)
    ('2.00 ± 0.02', '0.000534 ± 0.000010', '1234')
    >>> with_error(-0.003, 0.002, decimals=2), with_error(-1e-9, 0.0, decimals=2, signed=True)
    ('-0.003 ± 0.002', '+0.00')
    """
    if decimals is None:
        size = max(abs(value), error or 0)
        power = math.floor(math.log10(size)) if 0 < size < math.inf else 0
        decimals = max(_SIGNIFICANT - 1 - power, 0)
    sign = "+" * signed
    for places in range(decimals, decimals + _MOST_ADDED + 1):
        if error and round(error, places):
            return f"{value:{sign}z.{places}f} ± {error:.{places}f}"
    return f"{value:{sign}z.{decimals}f}"
