"""Trial redshifts for a galaxy, and what is measured at each.

At a lag, bin i of a spectrum meets column i + offset - lag of a template. These kernels clip
every column to the spectrum, so any lag and any column is safe.
"""

from libc.limits cimport INT_MIN
from libc.math cimport rintf, sqrtf
from libc.string cimport memcpy, memset

from clones cimport cloned
from sizes cimport VECTOR

import numpy as np

include "aligned.pxi"

cdef enum:
    # A scan takes VECTOR spectra at once, one in each lane, so that its loads are aligned at any lag.
    STEPS = 2  # lags whose sums stay in registers
    BLOCK = STEPS * VECTOR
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


cdef cloned correlate_one(
    const float* excess, const float* weight, const int* places, const float* values,
    Py_ssize_t taps, float* scores,
) noexcept nogil:
    cdef Py_ssize_t tap, k
    cdef float[BLOCK] overlap, norm
    for k in range(BLOCK):
        overlap[k], norm[k] = 0, 1
    for tap in range(taps):
        add_scaled(overlap, values[tap], excess + places[tap])
        add_scaled(norm, values[tap] * values[tap], weight + places[tap])
    for k in range(BLOCK):
        scores[k] = overlap[k] / sqrtf(norm[k])


cdef cloned correlate_two(
    const float* data, const int* places, const float* values, Py_ssize_t taps, float* sums
) noexcept nogil:
    """The sums of two templates, which share every load."""
    cdef Py_ssize_t tap, k
    cdef float[BLOCK] one, other
    for k in range(BLOCK):
        one[k] = other[k] = 0
    for tap in range(taps):
        add_scaled(one, values[2 * tap], data + places[tap])
        add_scaled(other, values[2 * tap + 1], data + places[tap])
    for k in range(BLOCK):
        sums[k] = one[k]
    for k in range(BLOCK):
        sums[BLOCK + k] = other[k]


cdef cloned normalise(const float* overlap, const float* norm, float* scores) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(BLOCK):
        scores[k] = overlap[k] / sqrtf(1 + norm[k])


cdef cloned transpose(float* tile) noexcept nogil:
    """Of VECTOR by VECTOR values, in place. Four perfect shuffles do it, and they vectorise."""
    cdef Py_ssize_t turn, i
    cdef float[VECTOR * VECTOR] other
    for turn in range(2):
        for i in range(VECTOR * VECTOR // 2):
            other[2 * i], other[2 * i + 1] = tile[i], tile[VECTOR * VECTOR // 2 + i]
        for i in range(VECTOR * VECTOR // 2):
            tile[2 * i], tile[2 * i + 1] = other[i], other[VECTOR * VECTOR // 2 + i]


cdef inline void copy_lanes(float* to, const float* values, Py_ssize_t count) noexcept nogil:
    if count >= VECTOR:  # a constant size needs no call
        memcpy(to, values, VECTOR * sizeof(float))
    else:
        memcpy(to, values, count * sizeof(float))


cdef cloned into_lanes(
    const float* values, Py_ssize_t rows, Py_ssize_t bins, int stride, Py_ssize_t plane, float* out
) noexcept nogil:
    """From (rows, bins) to (bins, VECTOR). With a stride of 2, odd bins get a plane of their own."""
    cdef Py_ssize_t start = 0, row, i
    cdef float[VECTOR * VECTOR] tile
    while start < bins:
        if rows < VECTOR or bins - start < VECTOR:
            memset(tile, 0, sizeof(tile))
        for row in range(rows):
            copy_lanes(&tile[VECTOR * row], values + row * bins + start, bins - start)
        transpose(tile)
        for i in range(start, start + VECTOR):
            copy_lanes(
                out + VECTOR * ((i & (stride - 1)) * plane + (i >> (stride - 1))),
                &tile[VECTOR * (i - start)], VECTOR,
            )
        start += VECTOR


cdef cloned out_of_lanes(
    float* lanes, Py_ssize_t rows, Py_ssize_t steps, float* out
) noexcept nogil:
    """From (steps, VECTOR), which is spoilt, to (rows, steps)."""
    cdef Py_ssize_t start = 0, row
    while start < steps:
        transpose(lanes + VECTOR * start)
        for row in range(rows):
            copy_lanes(out + row * steps + start, lanes + VECTOR * (start + row), steps - start)
        start += VECTOR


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
    cdef Py_ssize_t steps = scores.shape[2], row = 0, rows, k, step, low, high
    # Each remainder of the stride has a plane of its own, with VECTOR zeros or more at both ends.
    cdef Py_ssize_t plane = bins // stride + 3 * VECTOR
    cdef float[:, :, ::1] data = aligned_vectors(2, stride * plane)
    cdef float[:, :, ::1] found = aligned_vectors(templates, steps + VECTOR)
    cdef float[2 * BLOCK] overlaps, norms
    # One more tap, so that the address after the last is valid.
    cdef float[:, ::1] heights = np.vstack([values, np.zeros((1, templates), np.float32)])
    cdef float[:, ::1] squares = np.square(heights)
    quotients, remainders = np.divmod(np.append(columns, 0), stride)
    cdef int[::1] places = (VECTOR * (remainders * plane + quotients + VECTOR)).astype(np.int32)
    cdef const float* excesses
    cdef const float* weights
    with nogil:
        while row < weight.shape[0]:
            rows = min(weight.shape[0] - row, <Py_ssize_t>VECTOR)
            into_lanes(&weighted_excess[row, 0], rows, bins, stride, plane, &data[0, VECTOR, 0])
            into_lanes(&weight[row, 0], rows, bins, stride, plane, &data[1, VECTOR, 0])
            step, low, high = 0, taps, taps
            while step < steps:
                while low > 0 and columns[low - 1] + stride * (step + STEPS) > 0:
                    low -= 1
                while high > 0 and columns[high - 1] + stride * step >= bins:
                    high -= 1
                excesses, weights = &data[0, 0, 0] + VECTOR * step, &data[1, 0, 0] + VECTOR * step
                if templates == 1:
                    correlate_one(
                        excesses, weights, &places[low], &heights[low, 0], high - low,
                        &found[0, step, 0],
                    )
                else:
                    correlate_two(excesses, &places[low], &heights[low, 0], high - low, overlaps)
                    correlate_two(weights, &places[low], &squares[low, 0], high - low, norms)
                    for k in range(2):
                        normalise(&overlaps[k * BLOCK], &norms[k * BLOCK], &found[k, step, 0])
                step += STEPS
            for k in range(templates):
                out_of_lanes(&found[k, 0, 0], rows, steps, &scores[k, row, 0])
            row += rows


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


def scores_at(
    const float[:, ::1] scores,  # in: (rows, steps)
    int stride,  # in: lags between scores, 1 or 2
    const int[:, ::1] lags,  # in: (rows, trials)
    float[:, ::1] found,  # out: (rows, trials)
):
    """The higher of the scores on either side of each lag."""
    cdef Py_ssize_t row, trial, below, above, last = scores.shape[1] - 1
    with nogil:
        for row in range(lags.shape[0]):
            for trial in range(lags.shape[1]):
                below = clipped(lags[row, trial] >> (stride - 1), last)
                above = clipped((lags[row, trial] + stride - 1) >> (stride - 1), last)
                found[row, trial] = max(scores[row, below], scores[row, above])


cdef cloned clip_row(
    const float* weighted_excess, const float* weight, Py_ssize_t bins, float share, float sigmas,
    float* out,
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(bins):
        out[i] = min(weighted_excess[i], share * weight[i] + sigmas * sqrtf(weight[i]))


def clip_emission(
    const float[:, ::1] weighted_excess,  # in: (rows, bins), from continuum.flatten
    const float[:, ::1] weight,  # in
    float share,  # in: of the continuum
    float sigmas,  # in
    float[:, ::1] out,  # out: the weighted excess
):
    """Lower each excess to at most that share plus so many sigmas."""
    cdef Py_ssize_t row
    with nogil:
        for row in range(weight.shape[0]):
            clip_row(
                &weighted_excess[row, 0], &weight[row, 0], weight.shape[1], share, sigmas,
                &out[row, 0],
            )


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
