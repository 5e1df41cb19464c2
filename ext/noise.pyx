"""The scatter of spectra from pixel to pixel, beside the noise that they claim."""

from cython cimport floating
from libc.float cimport DBL_MAX
from libc.math cimport fabs, sqrt

from clones cimport cloned, prefetch
from sizes cimport CACHE_LINE

import numpy as np

# The mean absolute second difference of unit Gaussian noise: sqrt(6) sqrt(2 / pi).
cdef double MEAN_DIFFERENCE = 1.9544100476116797
# A difference counts as at most this many times the window's mean, so that a line adds little.
cdef double CLIP = 4.0
cdef enum:
    COUNT, SCATTER, CLIPPED, SIGNAL, WEIGHT, MEASURES

WINDOW_MEASURES = ("count", "scatter", "clipped", "signal", "weight")


cdef cloned weigh(
    const floating* flux, const floating* ivar, Py_ssize_t size, double* values, double* roots
) noexcept nogil:
    cdef Py_ssize_t i
    cdef double value, weight
    cdef bint usable
    for i in range(size):
        value, weight = flux[i], ivar[i]
        usable = (weight > 0) & (weight <= DBL_MAX) & (fabs(value) <= DBL_MAX)
        values[i] = value if usable else 0
        roots[i] = sqrt(weight if usable else 0)


cdef void merge_pixels(
    double* values, double* roots, Py_ssize_t blocks, Py_ssize_t block
) noexcept nogil:
    """In place: the mean of each block, and the root of its weight; 0 if a pixel is masked."""
    cdef Py_ssize_t j, i
    cdef double total, weight, least, gain = 1 / sqrt(block)
    for j in range(blocks):
        total, weight, least = 0, 0, DBL_MAX
        for i in range(j * block, (j + 1) * block):
            total += values[i]
            weight += roots[i]
            least = min(least, roots[i])
        values[j] = total * gain * gain
        roots[j] = weight * gain if least > 0 else 0


cdef cloned measure(
    const double* values, const double* roots, Py_ssize_t size, double* jumps, double* out
) noexcept nogil:
    cdef Py_ssize_t i
    cdef double count = 0, total = 0, signal = 0, weight = 0, clipped = 0, root, most
    for i in range(1, size - 1):
        root = roots[i] if (roots[i - 1] > 0) & (roots[i + 1] > 0) else 0
        jumps[i] = fabs(values[i - 1] - 2 * values[i] + values[i + 1]) * root
        count += 1.0 if root > 0 else 0.0
        total += jumps[i]
        signal += values[i] * root
        weight += root
    if count == 0:
        return
    most = CLIP * total / count
    for i in range(1, size - 1):
        clipped += jumps[i] if jumps[i] < most else most
    out[COUNT], out[SIGNAL], out[WEIGHT] = count, fabs(signal) / count, weight / count
    out[SCATTER] = total / count / MEAN_DIFFERENCE
    out[CLIPPED] = clipped / count / MEAN_DIFFERENCE


cdef inline void fetch(const floating* values, Py_ssize_t size) noexcept nogil:
    cdef size_t line
    for line in range(size * sizeof(floating) // CACHE_LINE + 1):
        prefetch(<const char*>values + CACHE_LINE * line, 0, 2)
    prefetch(values + size - 1, 0, 2)


cdef inline Py_ssize_t window_count(
    Py_ssize_t size, Py_ssize_t most, Py_ssize_t narrowest
) noexcept nogil:
    return max(1, min(most, size // narrowest))


def measure_windows(
    const floating[:, ::1] flux,  # in: (rows, pixels)
    const floating[:, ::1] ivar,  # in
    const int[::1] first,  # in: each row's own pixels
    const int[::1] last,  # in
    Py_ssize_t narrowest,  # in: pixels; a short row is cut into fewer windows
    Py_ssize_t sampled,  # in: how many pixels of each window are looked at
    Py_ssize_t block,  # in: how many pixels are averaged first
    double[:, :, ::1] measures,  # out, zeroed: (rows, windows, WINDOW_MEASURES)
):
    """Cut each row into even windows, and measure its second differences in units of its noise."""
    cdef double[:, ::1] scratch = np.empty((3, min(sampled, flux.shape[1]) + 1))
    cdef Py_ssize_t row, k, size, windows, start, width
    with nogil:
        for row in range(flux.shape[0]):
            size = last[row] - first[row] + 1
            windows = window_count(size, measures.shape[1], narrowest)
            for k in range(windows):
                start = first[row] + size * k // windows
                width = min(first[row] + size * (k + 1) // windows - start, sampled)
                if width < 3 * block:
                    continue
                if row + 1 < flux.shape[0]:  # scattered windows defeat the CPU's own prefetching
                    fetch(&flux[row + 1, start], width)
                    fetch(&ivar[row + 1, start], width)
                weigh(&flux[row, start], &ivar[row, start], width, &scratch[0, 0], &scratch[1, 0])
                if block > 1:
                    merge_pixels(&scratch[0, 0], &scratch[1, 0], width // block, block)
                measure(
                    &scratch[0, 0], &scratch[1, 0], width // block, &scratch[2, 0],
                    &measures[row, k, 0],
                )


def rescale_windows(
    double[:, ::1] ivar,  # in and out: (rows, pixels)
    const int[::1] first,  # in
    const int[::1] last,  # in
    Py_ssize_t narrowest,  # in: as the windows were measured
    const double[:, ::1] factors,  # in: (rows, windows); positive
):
    """Multiply each row's inverse variance by factors that run straight between the windows' centres."""
    cdef Py_ssize_t row, i, k, size, windows
    cdef double place, factor, step
    with nogil:
        for row in range(ivar.shape[0]):
            size = last[row] - first[row] + 1
            windows = window_count(size, factors.shape[1], narrowest)
            step = <double>windows / max(size, 1)
            for i in range(size):
                place = min(max((i + 0.5) * step - 0.5, 0), windows - 1)
                k = <Py_ssize_t>place
                factor = factors[row, k]
                factor += (place - k) * (factors[row, min(k + 1, windows - 1)] - factor)
                ivar[row, first[row] + i] *= factor
