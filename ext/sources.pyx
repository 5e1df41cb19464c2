"""Looks for a second set of emission lines in what is left of a galaxy's spectrum."""

from libc.math cimport floorf, sqrtf
from libc.string cimport memcpy, memset

from clones cimport cloned
from sizes cimport COMPONENTS, VECTOR

import numpy as np

include "aligned.pxi"

cdef enum:
    REACH = 7  # pixels on each side that a line's profile covers
    WINDOW = 25  # pixels that the network sees of each line
    PADDED_WINDOW = 2 * VECTOR  # whole vectors are quicker than the exact count
    CHANNELS = 4
    SURROUNDINGS = 48  # pixels on each side whose scatter is measured
    MARGIN = 128  # empty pixels around a row, so that no window needs clipping
    APART = 14  # pixels between trials
    NUDGE = 4  # pixels that a trial may move when it is refined

cdef float OWN_DOUBT = 0.5  # the evidence lost where the galaxy may have a line of its own
# The scatter is measured on squares capped at 2.5 sigma, so that real lines hardly count.
cdef float NOISE_CAP = 2.5 * 2.5
cdef float CAPPED_VARIANCE = 0.977  # the mean of min(x^2, NOISE_CAP) for a unit Gaussian
cdef float LEAST_NOISE = 0.7  # of what ivar says; any less is taken for smoothing, not for depth
cdef float SCATTER_CAP = 4 * 4  # the same cap, for the scatter around one line
# Evidence is 4 K ((1 + s^2 / K)^(1/4) - 1): s^2 for a weak line, and as sqrt(s) for a strong one.
cdef float DAMPING_KNEE = 6
# The network sees g x / sqrt(1 + (g x / limit)^2) of a pixel at x sigma.
cdef float TAMING_GAIN = 0.4
cdef float TAMING_LIMIT = 5
# Less half of a float's bits, this is its inverse root to 3.5% (Lomont 2003).
cdef int ROOT_GUESS = 0x5F375A86

WINDOW_FEATURES = tuple(
    f"{channel}_{pixel}"
    for channel in ("PULL", "WEIGHTED_PULL", "NOISE_DIP", "GALAXY")
    for pixel in range(WINDOW)
)
LINE_FEATURES = ("SNR", "OTHER_SNR", "SCATTER", "DIPS", "DEPTH", "COVERED", "OWN_LINE", "SKY")
FILTER_REACH = REACH


cdef struct Planes:
    float* pull  # the residual, in sigmas
    float* depth  # 1 / sigma
    float* model  # the galaxy's own features, in sigmas
    float* own  # 1 where the galaxy may have a line
    float* single  # the signal-to-noise of one line
    float* doublet  # and of [O II]
    float* overlaps  # pull x depth, which the filters sum
    float* norms  # depth squared
    float* evidence
    float* scores  # per lag


cdef inline float inverse_root(float value) noexcept nogil:
    """1 / sqrt(value), to 5 parts in a million, at a third of the cost; finite at 0."""
    cdef int bits
    cdef float root
    memcpy(&bits, &value, sizeof(float))
    bits = ROOT_GUESS - (bits >> 1)
    memcpy(&root, &bits, sizeof(float))
    root *= <float>1.5 - <float>0.5 * (value * root) * root  # Newton's method
    return root * (<float>1.5 - <float>0.5 * (value * root) * root)


cdef cloned subtract(
    const float* weighted_excess, const float* weight, const float* ivar, Py_ssize_t size,
    const float* basis, Py_ssize_t stride, const float* coefficients, Planes* planes,
) noexcept nogil:
    cdef Py_ssize_t i, k
    cdef float[COMPONENTS] scale
    cdef float total, sigma
    cdef float* model = planes.model
    cdef float* pull = planes.pull
    cdef float* depth = planes.depth
    cdef float* overlaps = planes.overlaps
    for k in range(COMPONENTS):
        scale[k] = coefficients[k]
    for i in range(size):
        total = 0
        for k in range(COMPONENTS):
            total += scale[k] * basis[k * stride + i]
        model[i] = total
    for i in range(size):
        sigma = inverse_root(weight[i] + <float>1e-30)
        model[i] *= weight[i] * sigma
        pull[i] = weighted_excess[i] * sigma - model[i]
    for i in range(size):
        depth[i] = sqrtf(ivar[i])
        overlaps[i] = depth[i] * pull[i]
    memcpy(planes.norms, ivar, size * sizeof(float))


cdef cloned matched_filters(Planes* planes, Py_ssize_t size, const float* profiles) noexcept nogil:
    """Both profiles are symmetric, so they share the sums of opposite pixels."""
    cdef Py_ssize_t i, k
    cdef float[REACH + 1] single, doublet
    cdef float pair, single_sum, doublet_sum, single_norm, doublet_norm
    cdef const float* overlaps = planes.overlaps
    cdef const float* norms = planes.norms
    cdef float* single_snr = planes.single
    cdef float* doublet_snr = planes.doublet
    for k in range(REACH + 1):
        single[k], doublet[k] = profiles[k], profiles[REACH + 1 + k]
    for i in range(size):
        single_sum, doublet_sum = single[0] * overlaps[i], doublet[0] * overlaps[i]
        single_norm = <float>1e-12 + single[0] * single[0] * norms[i]
        doublet_norm = <float>1e-12 + doublet[0] * doublet[0] * norms[i]
        for k in range(1, REACH + 1):
            pair = overlaps[i - k] + overlaps[i + k]
            single_sum += single[k] * pair
            doublet_sum += doublet[k] * pair
            pair = norms[i - k] + norms[i + k]
            single_norm += single[k] * single[k] * pair
            doublet_norm += doublet[k] * doublet[k] * pair
        single_snr[i] = single_sum * inverse_root(single_norm)
        doublet_snr[i] = doublet_sum * inverse_root(doublet_norm)


cdef cloned rescale(Planes* planes, Py_ssize_t size, float* noise) noexcept nogil:
    """By the scatter that the filter really has: noise is correlated, and ivar never exact."""
    cdef Py_ssize_t i
    cdef float squares = 0, depths = 0, used = 1e-6, scale
    for i in range(size):
        squares += min(planes.single[i] * planes.single[i], NOISE_CAP)
        depths += planes.depth[i]
        used += <float>1 if planes.depth[i] > 0 else <float>0
    noise[0] = max(sqrtf(squares / (CAPPED_VARIANCE * used)), LEAST_NOISE)
    scale = 1 / noise[0]
    for i in range(size):
        planes.pull[i] *= scale
    for i in range(size):
        planes.single[i] *= scale
    for i in range(size):
        planes.doublet[i] *= scale
    scale = used / (depths + <float>1e-30)
    for i in range(size):
        planes.depth[i] *= scale


cdef cloned weigh_evidence(
    const float* snr, const float* own, Py_ssize_t size, float* evidence
) noexcept nogil:
    """The square of the signal-to-noise, damped beyond 3, so that one spike counts for little."""
    cdef Py_ssize_t i
    cdef float height
    for i in range(size):
        height = 1 + snr[i] * snr[i] * (1 / DAMPING_KNEE)
        height = 4 * DAMPING_KNEE * (sqrtf(height * inverse_root(height)) - 1)
        evidence[i] = height * (1 - OWN_DOUBT * own[i]) if min(snr[i], height) > 0 else 0


cdef cloned add_shifted(
    const float* evidence, Py_ssize_t size, Py_ssize_t place, float share, Py_ssize_t lags,
    float* scores,
) noexcept nogil:
    cdef Py_ssize_t lag
    for lag in range(max(-place, 0), min(size - place, lags)):
        scores[lag] += share * evidence[place + lag]


cdef cloned find_best(
    const float* scores, Py_ssize_t start, Py_ssize_t stop, int* best
) noexcept nogil:
    """Scores are not negative, so they sort as their bits do, and those vectorise."""
    cdef int i, bits, highest = 0, place = stop
    for i in range(start, stop):
        memcpy(&bits, &scores[i], sizeof(float))
        highest = max(highest, bits)
    for i in range(start, stop):
        memcpy(&bits, &scores[i], sizeof(float))
        place = min(place, i if bits == highest else <int>stop)
    best[0] = place if highest > 0 else -1


cdef inline Py_ssize_t within_margins(Py_ssize_t at, Py_ssize_t size) noexcept nogil:
    return min(max(at, -MARGIN // 2), size + MARGIN // 2)


cdef float refined_lag(
    const Planes* planes, Py_ssize_t size, const int* line_pixels, Py_ssize_t lines, int lag,
    Py_ssize_t start,
) noexcept nogil:
    """The top of the undamped sum of squares, so that a strong line outvotes a doubtful one."""
    cdef float[2 * NUDGE + 3] squares
    cdef Py_ssize_t line, k, best = NUDGE + 1
    cdef const float* snr
    cdef float curvature
    for k in range(2 * NUDGE + 3):
        squares[k] = 0
    for line in range(lines):
        snr = planes.single if line else planes.doublet
        snr += within_margins(line_pixels[line] - start + lag, size) - NUDGE - 1
        for k in range(2 * NUDGE + 3):
            squares[k] += max(snr[k], <float>0) * max(snr[k], <float>0)
    # Uphill only: a spike a few pixels away must not capture the trial.
    while 1 < best < 2 * NUDGE + 1 and max(squares[best - 1], squares[best + 1]) > squares[best]:
        best += 1 if squares[best + 1] > squares[best - 1] else -1
    lag += best - NUDGE - 1
    curvature = 2 * squares[best] - squares[best - 1] - squares[best + 1]
    if squares[best] <= max(squares[best - 1], squares[best + 1]):
        return lag
    return lag + (squares[best + 1] - squares[best - 1]) / (2 * curvature)


cdef inline float tamed(float value) noexcept nogil:
    """Nearly linear for noise, and bounded for a bright line."""
    value *= TAMING_GAIN
    return value * inverse_root(1 + value * value * (1 / (TAMING_LIMIT * TAMING_LIMIT)))


cdef cloned cut_out(const Planes* planes, Py_ssize_t at, bint is_doublet, float* out) noexcept nogil:
    cdef Py_ssize_t i, start = at - WINDOW // 2
    cdef float depths = 1e-6, covered = 0, scatter = 0, dips = 0, around = 1, value, scale
    cdef float* features = out + CHANNELS * WINDOW
    cdef float[CHANNELS][PADDED_WINDOW] window
    for i in range(at - SURROUNDINGS, at + SURROUNDINGS):
        value = min(planes.single[i] * planes.single[i], SCATTER_CAP)
        scatter += value
        dips += value if planes.single[i] < 0 else 0
        around += <float>1 if planes.depth[i] > 0 else <float>0
    for i in range(start, start + WINDOW):
        depths += planes.depth[i]
        covered += <float>1 if planes.depth[i] > 0 else <float>0
    scale = covered / depths
    for i in range(PADDED_WINDOW):
        window[0][i] = tamed(planes.pull[start + i])
        window[1][i] = tamed(planes.pull[start + i] * planes.depth[start + i] * scale)
        window[2][i] = 2 * planes.depth[start + i] * scale - 2
        window[3][i] = tamed(planes.model[start + i])
    for i in range(CHANNELS):
        memcpy(out + i * WINDOW, window[i], WINDOW * sizeof(float))
    features[0] = planes.doublet[at] if is_doublet else planes.single[at]
    features[1] = planes.single[at] if is_doublet else planes.doublet[at]
    features[2], features[3] = scatter / around, 2 * dips / around
    features[4], features[5] = depths / WINDOW, covered / WINDOW
    features[6] = planes.own[at]
    features[7] = 1 - scale * (planes.depth[at - 1] + planes.depth[at] + planes.depth[at + 1]) / 3


def find_sources(
    const float[:, ::1] weighted_excess,  # in: (rows, pixels), from continuum.flatten
    const float[:, ::1] weight,  # in
    const float[:, ::1] ivar,  # in
    const int[::1] first,  # in
    const int[::1] last,  # in
    const int[::1] template_starts,  # in: (rows,), the template pixel that meets pixel 0
    const float[:, ::1] basis,  # in: (6, template pixels), the galaxy's
    const float[:, ::1] coefficients,  # in: (rows, 6)
    const float[::1] own_lines,  # in: (template pixels,), from 0 to 1
    const float[:, ::1] profiles,  # in: (2, FILTER_REACH + 1), halves of a line and of [O II]
    const int[::1] line_pixels,  # in: (lines,), at lag 0; [O II] comes first
    const float[::1] line_shares,  # in: (lines,), how much each counts
    const int[:, :, ::1] lag_ranges,  # in: (rows, trials, 2), not negative, the second excluded
    float[:, ::1] lags,  # out: (rows, trials), the best left in each range; comes filled with NaN
    float[:, ::1] scores,  # out
    float[:, :, :, ::1] features,  # out: (rows, trials, lines, WINDOW_FEATURES, LINE_FEATURES, ...)
    float[::1] noise,  # out: the real scatter over the one that ivar gives
):
    """Subtract each galaxy, find the best redshifts for a set of lines, and cut those lines out."""
    cdef Py_ssize_t most_lags = np.max(lag_ranges, initial=0)
    cdef Py_ssize_t width = max(weight.shape[1], most_lags) + 2 * MARGIN
    cdef float[:, :, ::1] space = aligned_vectors(10, width // VECTOR + 1)
    cdef Py_ssize_t edge = MARGIN // VECTOR
    cdef Planes planes = Planes(
        &space[0, edge, 0], &space[1, edge, 0], &space[2, edge, 0], &space[3, edge, 0],
        &space[4, edge, 0], &space[5, edge, 0], &space[6, edge, 0], &space[7, edge, 0],
        &space[8, edge, 0], &space[9, edge, 0],
    )
    cdef Py_ssize_t row, start, size, line, trial, i, at
    cdef int lag
    with nogil:
        for row in range(weight.shape[0]):
            start = first[row]
            size = last[row] + 1 - start
            if size <= 0:
                continue
            for i in range(8):
                memset(&space[i, edge, 0] + size, 0, MARGIN * sizeof(float))
            at = template_starts[row] + start
            subtract(
                &weighted_excess[row, start], &weight[row, start], &ivar[row, start], size,
                &basis[0, at], basis.shape[1], &coefficients[row, 0], &planes,
            )
            memcpy(planes.own, &own_lines[at], size * sizeof(float))
            matched_filters(&planes, size, &profiles[0, 0])
            rescale(&planes, size, &noise[row])

            memset(planes.scores, 0, most_lags * sizeof(float))
            for line in range(line_pixels.shape[0]):
                if line < 2:
                    weigh_evidence(
                        planes.single if line else planes.doublet, planes.own, size, planes.evidence
                    )
                add_shifted(
                    planes.evidence, size, line_pixels[line] - start, line_shares[line],
                    most_lags, planes.scores,
                )
            for trial in range(lags.shape[1]):
                find_best(planes.scores, lag_ranges[row, trial, 0], lag_ranges[row, trial, 1], &lag)
                if lag < 0:
                    continue
                scores[row, trial] = planes.scores[lag]
                for i in range(lag - APART, lag + APART + 1):
                    planes.scores[i] = 0
                lags[row, trial] = refined_lag(
                    &planes, size, &line_pixels[0], line_pixels.shape[0], lag, start
                )
                lag = <int>floorf(lags[row, trial] + <float>0.5)
                for line in range(line_pixels.shape[0]):
                    at = within_margins(line_pixels[line] - start + lag, size)
                    cut_out(&planes, at, line == 0, &features[row, trial, line, 0])
