"""Whole columns of numbers as text, many times faster than formatting each."""

import numpy as np


def digits_of(values: np.ndarray, count: int) -> np.ndarray:
    """The last `count` digits of integers that are not negative, in ASCII: (count, values)."""
    digits = np.empty((count, len(values)), np.uint8)
    for place in reversed(range(count)):
        tens = values // 10
        digits[place], values = values - 10 * tens, tens
    return digits + np.uint8(ord("0"))


def decimal_text(values: np.ndarray, decimals: int = 0) -> np.ndarray:
    """Numbers with so many decimals, in ASCII, as (characters, values), and padded with zero bytes.

    What is not finite is left empty. Floats must be below 1e18 in units of the last decimal.
    """
    is_float, finite = values.dtype.kind == "f", np.isfinite(values)
    whole = np.rint(np.where(finite, values, 0) * 10**decimals) if is_float else values
    size = (np.abs(whole) if is_float else np.abs(whole.astype(np.int64))).astype(np.uint64)
    size = whole if values.dtype.kind == "u" else size
    largest = int(size.max(initial=0))
    count = max(len(str(largest)), decimals + 1)
    digits = digits_of(size.astype(np.min_scalar_type(max(largest, 2**31))), count)
    for place in range(count - decimals - 1):
        digits[place] *= size >= 10 ** (count - 1 - place)
    sign = (whole < 0) * np.uint8(ord("-"))
    point = np.full((min(decimals, 1), len(values)), ord("."), np.uint8)
    return np.vstack([sign, digits[: count - decimals], point, digits[count - decimals :]]) * finite
