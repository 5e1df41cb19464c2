"""Trial redshifts for a galaxy, and what is measured at each.

At a lag, bin i of a spectrum meets column i + offset - lag of a template. These kernels clip
every column to the spectrum, so any lag and any column is safe.
"""

from libc.limits cimport INT_MIN
from libc.math cimport rintf, sqrtf
from libc.string cimport memcpy

from clones cimport cloned

import numpy as np

cdef enum:
    BLOCK = 32  # lags whose sums stay in registers
    APART = 6  # bins between the trials of one scan
    SIDE = 5  # bins from a bright line to the middle of the three that give its baseline

# In units of the best noise. With less continuum than this, a band's level tends to 0.
cdef float FAINTEST_LEVEL = 0.3
cdef float LEVEL_GAIN = 4  # brings levels to the range of the other features
cdef float LEVEL_PRIOR = 4  # the weight of the prior that a band is at the mean level


cdef inline void add_scaled(float* sums, float factor, const float* values) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(BLOCK):
        sums[k] += factor * values[k]


cdef cloned correlate_block(
    const float* excess, const float* weight, const int* places, const float* values,
    Py_ssize_t taps, Py_ssize_t templates, float* scores, Py_ssize_t spacing,
) noexcept nogil:
    """Loading the data takes the time, so a second template is nearly free."""
    cdef Py_ssize_t tap, k
    cdef float[BLOCK] overlap, norm, other_overlap, other_norm
    cdef float value, other
    for k in range(BLOCK):
        overlap[k], norm[k], other_overlap[k], other_norm[k] = 0, 1, 0, 1
    for tap in range(taps):
        value, other = values[templates * tap], values[templates * (tap + 1) - 1]
        add_scaled(overlap, value, excess + places[tap])
        add_scaled(other_overlap, other, excess + places[tap])
        add_scaled(norm, value * value, weight + places[tap])
        add_scaled(other_norm, other * other, weight + places[tap])
    for k in range(BLOCK):
        scores[k] = overlap[k] / sqrtf(norm[k])
    if templates > 1:
        for k in range(BLOCK):
            scores[spacing + k] = other_overlap[k] / sqrtf(other_norm[k])


cdef cloned deal_out(
    const float* values, Py_ssize_t size, int stride, Py_ssize_t plane, float* out
) noexcept nogil:
    """With a stride of 2, the odd bins go to a plane of their own."""
    cdef Py_ssize_t i
    if stride == 1:
        memcpy(out, values, size * sizeof(float))
        return
    for i in range((size + 1) // 2):
        out[i] = values[2 * i]
    for i in range(size // 2):
        out[plane + i] = values[2 * i + 1]


cdef cloned sortable(const float* scores, Py_ssize_t size, int* keys) noexcept nogil:
    """Integers in the order of the scores, since an integer maximum vectorises."""
    cdef Py_ssize_t i
    cdef int bits
    for i in range(size):
        memcpy(&bits, &scores[i], sizeof(float))
        keys[i] = bits ^ ((bits >> 31) & 0x7FFFFFFF)


cdef cloned find_highest(const int* keys, int size, int* top) noexcept nogil:
    cdef int i, highest = INT_MIN, place = size
    for i in range(size):
        highest = max(highest, keys[i])
    for i in range(size):
        place = min(place, i if keys[i] == highest else size)
    top[0] = place


cdef inline float vertex(const float* scores, int size, int top) noexcept nogil:
    """Where a parabola through three scores peaks, at most a step away."""
    top = min(max(top, 1), size - 2)
    cdef float curvature = max(2 * scores[top] - scores[top - 1] - scores[top + 1], <float>1e-6)
    cdef float step = (scores[top + 1] - scores[top - 1]) / (2 * curvature)
    return top + (min(step, <float>1) if step > -1 else -1)


def scan_templates(
    const float[:, ::1] weighted_excess,  # in: (rows, bins), from continuum.flatten
    const float[:, ::1] weight,  # in
    const int[::1] columns,  # in: (taps,), increasing; where a template is not 0, less the offset
    const float[:, ::1] values,  # in: (taps, 1 or 2), the templates there
    int stride,  # in: lags between scores, 1 or 2
    float[:, :, ::1] scores,  # out: (templates, rows, steps), the signal-to-noise of the match
):
    """Match templates at every lag. The time goes with the taps, so sparse ones are quick."""
    cdef Py_ssize_t bins = weight.shape[1], taps = columns.shape[0], templates = values.shape[1]
    cdef Py_ssize_t steps = scores.shape[2], row, k, step, low, high
    cdef const float* heights = &values[0, 0] if taps else NULL
    # Each remainder of the stride has a plane of its own, with BLOCK zeros at both ends.
    cdef Py_ssize_t plane = bins // stride + 1 + 2 * BLOCK
    cdef float[:, ::1] planes = np.zeros((2, stride * plane), np.float32)
    cdef float[:, ::1] found = np.empty((templates, steps + BLOCK), np.float32)
    quotients, remainders = np.divmod(np.asarray(columns), stride)
    cdef int[::1] places = np.append(remainders * plane + quotients + BLOCK, 0).astype(np.int32)
    with nogil:
        for row in range(weight.shape[0]):
            deal_out(&weighted_excess[row, 0], bins, stride, plane, &planes[0, BLOCK])
            deal_out(&weight[row, 0], bins, stride, plane, &planes[1, BLOCK])
            low = high = taps
            for k in range((steps + BLOCK - 1) // BLOCK):
                step = k * BLOCK
                while low > 0 and columns[low - 1] + stride * (step + BLOCK) > 0:
                    low -= 1
                while high > 0 and columns[high - 1] + stride * step >= bins:
                    high -= 1
                correlate_block(
                    &planes[0, 0] + step, &planes[1, 0] + step, &places[low],
                    heights + templates * low, high - low, templates, &found[0, step],
                    found.shape[1],
                )
            for k in range(templates):
                memcpy(&scores[k, row, 0], &found[k, 0], steps * sizeof(float))


def best_lags(
    const float[:, ::1] scores,  # in: (rows, 3 or more steps)
    int stride,  # in: lags between scores
    int[:, ::1] lags,  # out: (rows, trials), best first
):
    """The lags of each row's highest distinct scores, to the nearest bin."""
    cdef int steps = scores.shape[1], apart = APART // stride, top
    cdef Py_ssize_t row, trial, i
    cdef int[::1] keys = np.empty(steps, np.int32)
    with nogil:
        for row in range(scores.shape[0]):
            sortable(&scores[row, 0], steps, &keys[0])
            for trial in range(lags.shape[1]):
                find_highest(&keys[0], steps, &top)
                lags[row, trial] = <int>rintf(stride * vertex(&scores[row, 0], steps, top))
                for i in range(max(top - apart, 0), min(top + apart + 1, steps)):
                    keys[i] = INT_MIN


cdef inline Py_ssize_t clipped(Py_ssize_t column, Py_ssize_t bins) noexcept nogil:
    return min(max(column, 0), bins)


def measure_levels(
    const float[:, ::1] flux,  # in: (rows, bins)
    const float[:, ::1] ivar,  # in
    const int[:, ::1] lags,  # in: (rows, trials)
    const int[:, ::1] bands,  # in: (bands, 2), template columns less the offset; the end excluded
    float[:, :, ::1] levels,  # out: (bands, rows, trials)
):
    """Each band's flux over the spectrum's, less 1. A band with little data stays near 0."""
    cdef Py_ssize_t bins = flux.shape[1], row, i, band, trial, start, stop
    cdef float[:, ::1] running = np.zeros((bins + 1, 2), np.float32)
    cdef float fluxes, weights, mean, scale
    with nogil:
        for row in range(flux.shape[0]):
            fluxes = weights = 0
            for i in range(bins):
                fluxes += flux[row, i] * ivar[row, i]
                weights += ivar[row, i]
                running[i + 1, 0], running[i + 1, 1] = fluxes, weights
            mean = fluxes / max(weights, <float>1e-30)
            scale = sqrtf(mean * mean + FAINTEST_LEVEL * FAINTEST_LEVEL)
            for band in range(bands.shape[0]):
                for trial in range(lags.shape[1]):
                    start = clipped(bands[band, 0] + lags[row, trial], bins)
                    stop = clipped(bands[band, 1] + lags[row, trial], bins)
                    fluxes = running[stop, 0] - running[start, 0]
                    weights = running[stop, 1] - running[start, 1]
                    levels[band, row, trial] = (
                        LEVEL_GAIN * (fluxes - mean * weights) * scale
                        / (weights * scale * scale + LEVEL_PRIOR)
                    )


def match_pieces(
    const float[:, ::1] weighted_excess,  # in: (rows, bins), from continuum.flatten
    const float[:, ::1] weight,  # in
    const int[:, ::1] lags,  # in: (rows, trials)
    const int[::1] columns,  # in: (taps,), template columns less the offset
    const float[::1] values,  # in: (taps,), the template there
    const int[::1] ends,  # in: (pieces,), the tap after each piece's last
    float[:, :, ::1] snr,  # out: (pieces, rows, trials), of the match
    float[:, :, ::1] depth,  # out: the signal-to-noise that the template itself would have
):
    """Match each piece of a sparse template, such as one line, on its own."""
    cdef Py_ssize_t row, trial, piece, tap, at
    cdef size_t bins = weight.shape[1]
    cdef float overlap, norm
    with nogil:
        for row in range(weight.shape[0]):
            for trial in range(lags.shape[1]):
                tap = 0
                for piece in range(ends.shape[0]):
                    overlap = norm = 0
                    while tap < ends[piece]:
                        at = columns[tap] + lags[row, trial]
                        if <size_t>at < bins:
                            overlap += values[tap] * weighted_excess[row, at]
                            norm += values[tap] * values[tap] * weight[row, at]
                        tap += 1
                    norm = sqrtf(norm + <float>1e-9)
                    snr[piece, row, trial], depth[piece, row, trial] = overlap / norm, norm


cdef inline float side_level(const float* flux, const float* ivar, float otherwise) noexcept nogil:
    cdef float total = ivar[0] + ivar[1] + ivar[2]
    if total > 0:
        return (flux[0] * ivar[0] + flux[1] * ivar[1] + flux[2] * ivar[2]) / total
    return otherwise


cdef cloned mark_peaks(
    const float* flux, const float* ivar, Py_ssize_t bins, float least_snr, int* marks
) noexcept nogil:
    cdef Py_ssize_t i
    cdef float height
    for i in range(SIDE + 1, bins - SIDE - 1):
        height = flux[i] - min(flux[i - SIDE], flux[i + SIDE])
        marks[i] = (
            (flux[i] > flux[i - 1]) & (flux[i] >= flux[i + 1]) & (height > 0)
            & (height * height * ivar[i] > least_snr * least_snr)
        )


def find_bright_lines(
    const float[:, ::1] flux,  # in: (rows, bins)
    const float[:, ::1] ivar,  # in
    const int[::1] first,  # in: (rows,), each row's first bin with data
    float least_snr,  # in: of a line's highest bin
    double[:, ::1] centres,  # out: (rows, 1 or more), bins, brightest first; comes filled with NaN
    float[:, ::1] sums,  # out: the flux of three bins over the lower side's; comes filled with 0
):
    """The brightest narrow emission lines of each spectrum, whatever their origin."""
    cdef Py_ssize_t row, i, k, bins = flux.shape[1], most = sums.shape[1]
    cdef int[::1] marks = np.zeros(bins, np.int32)
    cdef float base, before, after, height, total
    with nogil:
        for row in range(flux.shape[0]):
            mark_peaks(&flux[row, 0], &ivar[row, 0], bins, least_snr, &marks[0])
            for i in range(max(first[row], 0) + SIDE + 1, bins):
                if not marks[i]:
                    continue
                base = min(
                    side_level(&flux[row, i - SIDE - 1], &ivar[row, i - SIDE - 1], flux[row, i]),
                    side_level(&flux[row, i + SIDE - 1], &ivar[row, i + SIDE - 1], flux[row, i]),
                )
                height = flux[row, i] - base
                before = max(flux[row, i - 1] - base, <float>0)
                after = max(flux[row, i + 1] - base, <float>0)
                total = before + height + after
                if height * sqrtf(ivar[row, i]) <= least_snr or total <= sums[row, most - 1]:
                    continue
                k = most - 1
                while k > 0 and sums[row, k - 1] < total:
                    sums[row, k], centres[row, k] = sums[row, k - 1], centres[row, k - 1]
                    k -= 1
                sums[row, k], centres[row, k] = total, i + <double>((after - before) / total)
