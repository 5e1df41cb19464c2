"""Matches flattened spectra with rest-frame templates.

On a log-wavelength grid a redshift is a shift: at a lag, bin i of a spectrum meets bin
i + offset - lag of a template. Callers see to it that the templates reach at every allowed lag.
"""

from libc.math cimport NAN, fabsf, log, sqrt, sqrtf
from libc.stdlib cimport abs
from libc.string cimport memcpy, memset

from clones cimport cloned
from sizes cimport COMPONENTS, VECTOR

import numpy as np

cdef enum:
    HALF = COMPONENTS // 2
    SAME_PEAK = 7  # lags within which two trials say the same thing
    CLIMB_STEPS = 8  # of two lags, that refinement may take

BASIS_SIZE = COMPONENTS


cdef struct Row:
    const float* weighted_excess
    const float* weight
    Py_ssize_t size
    Py_ssize_t offset


cdef class Batch:
    """The arrays that continuum.flatten makes, and where they lie against the templates."""

    cdef const float[:, ::1] weighted_excess
    cdef const float[:, ::1] weight
    cdef const int[::1] first
    cdef const int[::1] last
    cdef Py_ssize_t offset

    def __init__(self, weighted_excess, weight, first, last, offset):
        self.weighted_excess, self.weight = weighted_excess, weight
        self.first, self.last, self.offset = first, last, offset

    cdef Row row(self, Py_ssize_t index) noexcept nogil:
        cdef Py_ssize_t start = self.first[index], size = self.last[index] + 1 - start
        return Row(
            &self.weighted_excess[index, start], &self.weight[index, start],
            (size + VECTOR - 1) // VECTOR * VECTOR, self.offset + start,
        )


cdef cloned match_four(
    const Row* row, const float* template, const int* lags, float* scores
) noexcept nogil:
    """The signal-to-noise of one template at four lags."""
    cdef Py_ssize_t i, k
    cdef const float* shifted[4]
    cdef float[4] overlap, norm
    cdef float value
    for k in range(4):
        shifted[k] = template + row.offset - lags[k]
        overlap[k] = norm[k] = 0
    for i in range(row.size):
        for k in range(4):
            value = shifted[k][i]
            overlap[k] += row.weighted_excess[i] * value
            norm[k] += row.weight[i] * value * value
    for k in range(4):
        scores[k] = overlap[k] / sqrtf(norm[k] + 1)


cdef inline bint climb_step(
    const Row* row, const float* template, int near, int far, int max_lag, int* lag, float* score
) noexcept nogil:
    """Try two distances on each side; true if the best was a far one."""
    cdef int[4] lags = [lag[0] - far, lag[0] + far, lag[0] - near, lag[0] + near]
    cdef float[4] scores
    cdef Py_ssize_t k, best = 4
    for k in range(4):
        lags[k] = min(max(lags[k], 0), max_lag)
    match_four(row, template, lags, scores)
    for k in range(4):
        if scores[k] > score[0]:
            lag[0], score[0], best = lags[k], scores[k], k
    return best < 2


def screen_trials(
    Batch batch,  # in
    const int[:, ::1] peaks,  # in: (rows, peaks), bins, or -1
    const int[::1] line_bins,  # in: the trial lines, as template bins
    const float[::1] template,  # in
    int max_lag,  # in
    int distinct,  # in: lags between trials that are kept apart
    float min_score,  # in
    float min_share,  # in: of the spectrum's best score
    int[:, ::1] kept_trials,  # out: (rows, capacity), peak x lines + line; comes filled with -1
    int[:, ::1] kept_lags,  # out: where the match is best, near the trial
    float[:, ::1] kept_scores,  # out
    int[:, ::1] kept_votes,  # out: how many trials point to the same lag
):
    """The cheap first pass: keep the few distinct trials that the template matches best."""
    cdef Py_ssize_t lines = line_bins.shape[0], most = peaks.shape[1] * lines + 4
    cdef int[::1] lags = np.zeros(most, np.int32), trials = np.zeros(most, np.int32)
    cdef float[::1] scores = np.zeros(most, np.float32)
    cdef Py_ssize_t index, peak, line, count, kept, i, best, twin
    cdef int lag, votes
    cdef float score, floor
    cdef Row row
    with nogil:
        for index in range(peaks.shape[0]):
            row = batch.row(index)
            count = kept = 0
            for peak in range(peaks.shape[1]):
                if peaks[index, peak] >= 0:
                    for line in range(lines):
                        lag = peaks[index, peak] + batch.offset - line_bins[line]
                        if -SAME_PEAK <= lag <= max_lag:
                            lags[count], trials[count] = max(lag, 0), peak * lines + line
                            count += 1
            for i in range(0, count, 4):
                match_four(&row, &template[0], &lags[i], &scores[i])
            floor = min_score
            while kept < kept_trials.shape[1] and count:
                best, score = 0, scores[0]
                for i in range(1, count):
                    if scores[i] > score:
                        best, score = i, scores[i]
                if not score >= floor:
                    break
                floor = max(floor, min_share * score)
                lag = lags[best]
                for i in range(3):
                    if not climb_step(&row, &template[0], 2, 5, max_lag, &lag, &score):
                        break
                climb_step(&row, &template[0], 1, 2, max_lag, &lag, &score)
                votes = 0
                scores[best] = -1e30
                for i in range(count):
                    if abs(lags[i] - lag) <= SAME_PEAK:
                        scores[i] = -1e30
                        votes += 1
                twin = kept
                for i in range(kept):
                    if abs(kept_lags[index, i] - lag) <= distinct:
                        twin = i
                if twin == kept:
                    kept_trials[index, kept], kept_lags[index, kept] = trials[best], lag
                    kept_scores[index, kept], kept_votes[index, kept] = score, votes
                    kept += 1


cdef cloned project_half(
    const Row* row, const float* basis, Py_ssize_t stride, double* gram, double* overlap
) noexcept nogil:
    """Three components with the data, and with each other."""
    cdef Py_ssize_t i
    cdef float a, b, c, weighted
    cdef float sa = 0, sb = 0, sc = 0, aa = 0, ba = 0, bb = 0, ca = 0, cb = 0, cc = 0
    for i in range(row.size):
        a, b, c = basis[i], basis[stride + i], basis[2 * stride + i]
        sa += row.weighted_excess[i] * a
        sb += row.weighted_excess[i] * b
        sc += row.weighted_excess[i] * c
        weighted = row.weight[i] * a
        aa += weighted * a
        ba += weighted * b
        ca += weighted * c
        weighted = row.weight[i] * b
        bb += weighted * b
        cb += weighted * c
        cc += row.weight[i] * c * c
    overlap[0], overlap[1], overlap[2] = sa, sb, sc
    gram[0], gram[COMPONENTS], gram[COMPONENTS + 1] = aa, ba, bb
    gram[2 * COMPONENTS], gram[2 * COMPONENTS + 1], gram[2 * COMPONENTS + 2] = ca, cb, cc


cdef inline void add_scaled(float* sums, float factor, const float* values) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(HALF):
        sums[k] += factor * values[k]


cdef cloned project_across(
    const Row* row, const float* basis, Py_ssize_t stride, double* gram
) noexcept nogil:
    """The last three components with the first three."""
    cdef Py_ssize_t i, j, k
    cdef float[HALF][HALF] products
    cdef float[HALF] weighted
    memset(products, 0, sizeof(products))
    for i in range(row.size):
        for k in range(HALF):
            weighted[k] = row.weight[i] * basis[k * stride + i]
        # Spelt out, because the compiler vectorises this loop only if those inside it are flat.
        add_scaled(products[0], basis[HALF * stride + i], weighted)
        add_scaled(products[1], basis[(HALF + 1) * stride + i], weighted)
        add_scaled(products[2], basis[(HALF + 2) * stride + i], weighted)
    for j in range(HALF):
        for k in range(HALF):
            gram[(HALF + j) * COMPONENTS + k] = products[j][k]


cdef inline void project(
    const Row* row, const float* basis, Py_ssize_t stride, int lag, double* gram, double* overlap
) noexcept nogil:
    """The lower half of the Gram matrix, and the overlaps. Nine sums at a time stay in registers."""
    basis += row.offset - lag
    project_half(row, basis, stride, gram, overlap)
    project_across(row, basis, stride, gram)
    project_half(row, basis + HALF * stride, stride, gram + HALF * (COMPONENTS + 1), overlap + HALF)


cdef double fit(
    const Row* row, const float* basis, Py_ssize_t stride, double mean, int lag, double* coefficients
) noexcept nogil:
    """Twice the log of the evidence for the basis against a bare continuum.

    The coefficients have unit Gaussian priors, centred on `mean` for the first and 0 for the rest.
    """
    cdef double[COMPONENTS][COMPONENTS] lower
    cdef double[COMPONENTS] pivots, scaled
    cdef double gain = -mean * mean, determinant = 1
    cdef Py_ssize_t i, j, k
    project(row, basis, stride, lag, &lower[0][0], coefficients)
    coefficients[0] += mean
    for i in range(COMPONENTS):  # gram + 1 = L D L'
        lower[i][i] += 1
        for j in range(i):
            scaled[j] = lower[i][j]
            for k in range(j):
                scaled[j] -= scaled[k] * lower[j][k]
            lower[i][j] = scaled[j] * pivots[j]
            lower[i][i] -= scaled[j] * lower[i][j]
            coefficients[i] -= lower[i][j] * coefficients[j]
        pivots[i] = 1 / lower[i][i]
        determinant *= lower[i][i]
        gain += coefficients[i] * coefficients[i] * pivots[i]
    for i in range(COMPONENTS - 1, -1, -1):
        coefficients[i] *= pivots[i]
        for j in range(i + 1, COMPONENTS):
            coefficients[i] -= lower[j][i] * coefficients[j]
    return gain - log(determinant)


def fit_basis(
    Batch batch,  # in
    const int[::1] rows,  # in: (fits,)
    const int[::1] lags,  # in: (fits,)
    const float[:, ::1] basis,  # in: (BASIS_SIZE, template bins)
    double mean,  # in: see fit
    float[:, :] out,  # out: (fits, 1 + BASIS_SIZE), the evidence and the coefficients
):
    cdef Py_ssize_t i, k
    cdef double[COMPONENTS] coefficients
    cdef Row row
    with nogil:
        for i in range(rows.shape[0]):
            row = batch.row(rows[i])
            out[i, 0] = fit(&row, &basis[0, 0], basis.shape[1], mean, lags[i], coefficients)
            for k in range(COMPONENTS):
                out[i, 1 + k] = coefficients[k]


def refine_lags(
    Batch batch,  # in
    const int[::1] rows,  # in: (fits,)
    const int[::1] lags,  # in: where to start
    const float[::1] template,  # in
    int max_lag,  # in
    double[::1] best_lags,  # out
    double[::1] errors,  # out: from the curvature, in lags; NaN where no maximum is near
    double[::1] heights,  # out: the signal-to-noise of the match
):
    """Climb the match to its maximum, and put a parabola through the top."""
    cdef Py_ssize_t i, k
    cdef int lag
    cdef int[4] around
    cdef float score
    cdef float[4] scores
    cdef double curvature
    cdef Row row
    with nogil:
        for i in range(rows.shape[0]):
            row, lag, score = batch.row(rows[i]), lags[i], -1e30
            climb_step(&row, &template[0], 0, 3, max_lag, &lag, &score)
            for k in range(CLIMB_STEPS):
                if not climb_step(&row, &template[0], 1, 2, max_lag, &lag, &score):
                    break
            around[:] = [lag - 1, lag, lag + 1, lag]
            match_four(&row, &template[0], around, scores)
            curvature = 2 * <double>scores[1] - scores[0] - scores[2]
            best_lags[i], errors[i], heights[i] = lag, NAN, scores[1]
            if scores[1] >= max(scores[0], scores[2]) and scores[1] > 0 and curvature > 0:
                best_lags[i] += (scores[2] - scores[0]) / (2 * curvature)
                errors[i] = 1 / sqrt(scores[1] * curvature)


cdef cloned match_bands(
    const Row* row, const float* template, int lag, const int* edges, Py_ssize_t bands, float* out
) noexcept nogil:
    cdef Py_ssize_t band, i, shift = row.offset - lag
    cdef float overlap, norm
    template += shift
    for band in range(bands):
        overlap = norm = 0
        for i in range(max(edges[band] - shift, 0), min(edges[band + 1] - shift, row.size)):
            overlap += row.weighted_excess[i] * template[i]
            norm += row.weight[i] * template[i] * template[i]
        out[band] = overlap / sqrtf(norm) if norm > 0 else NAN
        out[bands + band] = overlap / norm if norm > 0 else NAN


def measure_bands(
    Batch batch,  # in
    const int[::1] rows,  # in: (trials,)
    const int[::1] lags,  # in: (trials,)
    const float[::1] template,  # in
    const int[::1] edges,  # in: (bands + 1,), template bins
    float[:, :] out,  # out: (trials, 2 x bands), each S/N, then each amplitude; rows contiguous
):
    """Match each line of the template on its own."""
    cdef Py_ssize_t i
    cdef Row row
    with nogil:
        for i in range(rows.shape[0]):
            row = batch.row(rows[i])
            match_bands(&row, &template[0], lags[i], &edges[0], edges.shape[0] - 1, &out[i, 0])


include "shapes.pxi"
