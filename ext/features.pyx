"""Squeezes measurements of any size into the range that a network takes."""

from libc.float cimport FLT_MAX
from libc.math cimport copysignf, fabsf, sqrtf
from libc.string cimport memcpy

from clones cimport cloned

cdef enum:
    MANTISSA_BITS = 23
    ROOT_OF_HALF = 0x3F3504F3  # the bits of sqrt(1 / 2)

cdef float LOG_OF_TWO = 0.6931471805599453
cdef float LARGE = 1e9  # beyond this, 1 is nothing beside a square


cdef inline float logarithm(float value) noexcept nogil:
    """Of a positive number, to 2e-7; unlike the C library's, it vectorises."""
    cdef int bits, exponent
    cdef float mantissa, s, square
    memcpy(&bits, &value, sizeof(float))
    exponent = (bits - ROOT_OF_HALF) >> MANTISSA_BITS
    bits -= exponent * (1 << MANTISSA_BITS)
    memcpy(&mantissa, &bits, sizeof(float))
    s = (mantissa - 1) / (mantissa + 1)  # the logarithm is 2 artanh(s), and |s| < 0.18
    square = s * s
    return exponent * LOG_OF_TWO + s * (2 + square * (2. / 3 + square * (2. / 5 + square * (2. / 7))))


cdef cloned squeeze_values(float* values, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t i
    cdef float x, doubled, large = LARGE
    for i in range(size):
        x = fabsf(values[i])
        x = x if x <= FLT_MAX else 0
        doubled = x + sqrtf(1 + x * x) if x < large else x
        x = logarithm(doubled) + (0 if x < large else LOG_OF_TWO)
        values[i] = copysignf(x, values[i])


def squeeze(float[::1] values):
    """Replace each value with its arcsinh; or with 0, if it is not finite."""
    if values.shape[0]:
        with nogil:
            squeeze_values(&values[0], values.shape[0])
