"""The convolution peak finder."""

from libc.math cimport fabs, sqrt
from libc.string cimport memcpy, memset

from clones cimport cloned
from sums cimport Sums, accumulate, window

import numpy as np

cdef enum:
    STRIP = 64  # outputs that stay in registers while the taps go by


cdef cloned correlate(
    const float* padded, Py_ssize_t size, const float* taps, Py_ssize_t count, float* out
) noexcept nogil:
    cdef Py_ssize_t index, start, k, j
    cdef float[STRIP] strip
    for index in range((size + STRIP - 1) // STRIP):
        start = index * STRIP
        for j in range(STRIP):
            strip[j] = 0
        for k in range(count):
            for j in range(STRIP):
                strip[j] += taps[k] * padded[start + k + j]
        for j in range(STRIP):
            out[start + j] = strip[j]


cdef cloned list_maxima(
    const float* slope, int size, int* marks, int* maxima, Py_ssize_t* count
) noexcept nogil:
    cdef int i, found = 0
    for i in range(1, size - 1):
        marks[i] = i if (slope[i - 1] > 0) & (slope[i] < 0) else 0
    marks[size - 1] = 0
    for i in range(1, size - 1, 2):  # two neighbours cannot both be maxima
        maxima[found] = marks[i] + marks[i + 1]
        found += maxima[found] > 0
    count[0] = found


cdef inline double paper_significance(
    const Sums* running, Py_ssize_t size, Py_ssize_t peak, Py_ssize_t full
) noexcept nogil:
    if peak < full or peak + full > size:
        return -1e300
    cdef Py_ssize_t half = full // 2
    cdef Sums blue = window(running, peak - full, peak - half)
    cdef Sums core = window(running, peak - half, peak + half)
    cdef Sums red = window(running, peak + half, peak + full)
    cdef double sides = (blue.flux / blue.weight + red.flux / red.weight) / 2
    return (core.flux / core.weight - sides) * sqrt(blue.ivar + core.ivar + red.ivar)


cdef inline double signal_to_noise(
    const Sums* running, Py_ssize_t size, Py_ssize_t peak, Py_ssize_t full, double needed
) noexcept nogil:
    """The core against both sides together, so that one side may be masked or past the end.

    Most maxima are noise, and are seen to be well below `needed` without a root or a division.
    """
    cdef Py_ssize_t half = full // 2
    cdef Sums core = window(running, max(peak - half, 0), min(peak + half + 1, size))
    cdef Sums whole = window(running, max(peak - 2 * full, 0), min(peak + 2 * full + 1, size))
    cdef double product = core.ivar * (whole.ivar - core.ivar) * whole.ivar
    cdef double height = core.flux * whole.ivar - whole.flux * core.ivar
    cdef bint too_low = (needed > 0) & (height * fabs(height) < 0.99 * needed * needed * product)
    if too_low | (product <= 0):
        return -1e300
    return height / sqrt(product)


cdef inline void keep_strongest(
    int pixel, float significance, int* pixels, float* significances, Py_ssize_t capacity
) noexcept nogil:
    cdef Py_ssize_t slot = capacity - 1
    if pixels[slot] >= 0 and significance <= significances[slot]:
        return
    while slot > 0 and (pixels[slot - 1] < 0 or significances[slot - 1] < significance):
        pixels[slot], significances[slot] = pixels[slot - 1], significances[slot - 1]
        slot -= 1
    pixels[slot], significances[slot] = pixel, significance


def find_peaks(
    const float[:, ::1] signal,  # in: (rows, pixels), what is smoothed
    const float[:, ::1] flux,  # in: what the significance is measured on
    const float[:, ::1] ivar,  # in
    const int[::1] first,  # in
    const int[::1] last,  # in
    bint weighted,  # in: false for upstream's unweighted means and its significance
    const float[::1] slope_taps,  # in: for each scale in turn, the differences of its Gaussian
    const int[::1] tap_counts,  # in: (scales,), each even
    const int[::1] full_widths,  # in: (scales,), FWHM in pixels
    double min_significance,  # in
    int[:, :, ::1] pixels,  # out: (rows, scales, capacity), strongest first; comes filled with -1
    float[:, :, ::1] significances,  # out
):
    """The maxima of a smoothed signal, found where its slope changes sign.

    Smoothing the slope directly keeps float32 precise where the smoothed signal is nearly flat.
    """
    cdef Py_ssize_t row, scale, i, size, start, found, margin = max(tap_counts) // 2
    cdef Py_ssize_t width = signal.shape[1] + STRIP
    cdef float[::1] padded = np.zeros(width + 2 * margin, np.float32)
    cdef float[::1] slope = np.empty(width, np.float32)
    cdef int[::1] is_maximum = np.empty(width, np.int32)
    cdef int[::1] maxima = np.empty(width, np.int32)
    cdef double[:, ::1] space = np.empty((width, 3))
    cdef Sums* running = <Sums*>&space[0, 0]
    cdef const float* taps
    cdef double significance, needed
    with nogil:
        for row in range(signal.shape[0]):
            start = first[row]
            size = last[row] + 1 - start
            if size < 3:
                continue
            memcpy(&padded[margin], &signal[row, start], size * sizeof(float))
            memset(&padded[margin + size], 0, margin * sizeof(float))
            accumulate(&flux[row, start], &ivar[row, start], size, weighted, running)
            taps = &slope_taps[0]
            for scale in range(tap_counts.shape[0]):
                # slope[i] is smoothed[i + 1] - smoothed[i]
                correlate(
                    &padded[margin + 1 - tap_counts[scale] // 2], size, taps, tap_counts[scale],
                    &slope[0],
                )
                taps += tap_counts[scale]
                list_maxima(&slope[0], size, &is_maximum[0], &maxima[0], &found)
                needed = min_significance
                for i in range(found):
                    if weighted:
                        significance = signal_to_noise(
                            running, size, maxima[i], full_widths[scale], needed
                        )
                    else:
                        significance = paper_significance(
                            running, size, maxima[i], full_widths[scale]
                        )
                    if significance >= min_significance:
                        keep_strongest(
                            start + maxima[i], significance, &pixels[row, scale, 0],
                            &significances[row, scale, 0], pixels.shape[2],
                        )
                        if pixels[row, scale, pixels.shape[2] - 1] >= 0:
                            needed = significances[row, scale, pixels.shape[2] - 1]
