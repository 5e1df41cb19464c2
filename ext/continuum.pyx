"""Divides spectra by a smooth continuum and sums up what is left."""

from libc.math cimport exp, sqrtf
from libc.string cimport memset

from clones cimport cloned
from sizes cimport VECTOR

import numpy as np

cdef enum:
    BLOCK = VECTOR  # bins between the continuum's nodes
    REACH = 7  # nodes on each side that a node's straight line is fitted to

SUMMARY_NAMES = (
    "CONTINUUM_SN", "CHI2", "SKEW", "POWER_1", "POWER_3", "POWER_8", "CONTINUUM_SLOPE",
    "CONTINUUM_CURVE",
)

cdef double NODE_SIGMA = 2.5
cdef float SLOPE_DAMPING = 0.5  # in nodes squared; tames extrapolation into gaps
cdef float LARGEST_EXCESS = 8


cdef struct Scratch:
    float* taps
    float* weights  # per block, with REACH zeros on each side
    float* fluxes
    float* nodes  # the continuum, per block edge
    float* scales  # what the flux is divided by
    float* excess  # per bin


cdef cloned fit_nodes(
    const float* flux, const float* ivar, Py_ssize_t blocks, Scratch* scratch
) noexcept nogil:
    """A straight line through the block means, Gaussian-weighted, at each block edge."""
    cdef Py_ssize_t b, i, k
    cdef float w, wf, x, s0, s1, s2, f0, f1
    cdef float* weights = scratch.weights
    cdef float* fluxes = scratch.fluxes
    cdef float* nodes = scratch.nodes
    cdef float[2 * REACH] taps
    for k in range(2 * REACH):
        taps[k] = scratch.taps[k]
    for b in range(blocks):
        w = wf = 0
        for i in range(b * BLOCK, (b + 1) * BLOCK):
            w += ivar[i]
            wf += ivar[i] * flux[i]
        weights[REACH + b], fluxes[REACH + b] = w, wf
    for b in range(REACH):
        weights[REACH + blocks + b] = fluxes[REACH + blocks + b] = 0
    for b in range(blocks + 1):
        s0 = s1 = s2 = f0 = f1 = 0
        for k in range(2 * REACH):
            x = <float>(k - REACH + 0.5)
            w, wf = taps[k] * weights[b + k], taps[k] * fluxes[b + k]
            s0 += w
            s1 += w * x
            s2 += w * (x * x + SLOPE_DAMPING)
            f0 += wf
            f1 += wf * x
        w = 1 / s0 if s0 > <float>1e-30 else 0
        s1, s2, f0, f1 = s1 * w, s2 * w, f0 * w, f1 * w
        nodes[b] = (s2 * f0 - s1 * f1) / (s2 - s1 * s1) if w > 0 else 0


cdef cloned scale_nodes(
    Py_ssize_t blocks, Py_ssize_t size, Scratch* scratch, float* summary
) noexcept nogil:
    """The continuum with a floor, so that dark stretches and empty fibres stay finite."""
    cdef Py_ssize_t b
    cdef float w, x, level, floor, total = 0, mean = 0, centre = 0
    cdef float x2 = 0, x3 = 0, x4 = 0, slope = 0, curve = 0
    cdef const float* weights = scratch.weights + REACH
    for b in range(blocks):
        total += weights[b]
        mean += weights[b] * max(scratch.nodes[b] + scratch.nodes[b + 1], <float>0)
        centre += weights[b] * b
    mean, centre = mean / (2 * total), centre / total
    floor = <float>0.04 * mean * mean + <float>0.09 * size / total
    for b in range(blocks + 1):
        level = max(scratch.nodes[b], <float>0)
        scratch.scales[b] = sqrtf(level * level + floor)
    level = 2 * sqrtf(mean * mean + floor)
    for b in range(blocks):
        w, x = weights[b] / total, (b - centre) / 32
        x2 += w * x * x
        x3 += w * x * x * x
        x4 += w * x * x * x * x
        w *= (scratch.nodes[b] + scratch.nodes[b + 1] - 2 * mean) / level
        slope += w * x
        curve += w * x * x
    summary[0] = mean * sqrtf(total / size)
    summary[6] = slope / x2
    summary[7] = (curve - slope * x3 / x2) / (x4 - x2 * x2 - x3 * x3 / x2)


cdef cloned divide(
    const float* flux, float* ivar, Py_ssize_t blocks, float error_floor, Scratch* scratch,
    float* weighted_excess, float* weight,
) noexcept nogil:
    cdef Py_ssize_t b
    cdef int i
    cdef float along, scale, value, capped, node, node_step, low, step
    cdef float* excess = scratch.excess
    cdef float[BLOCK] values, weights, ivars
    for b in range(blocks):
        node, node_step = scratch.nodes[b], scratch.nodes[b + 1] - scratch.nodes[b]
        low, step = scratch.scales[b], scratch.scales[b + 1] - scratch.scales[b]
        # Local arrays first: the compiler cannot know that the outputs do not overlap the inputs.
        for i in range(BLOCK):
            along = (i + <float>0.5) / BLOCK
            scale = low + along * step
            value = (flux[i] - node - along * node_step) / scale
            capped = ivar[i] / (1 + ivar[i] * scale * scale * error_floor * error_floor)
            values[i] = min(max(value, -LARGEST_EXCESS), LARGEST_EXCESS) if capped > 0 else 0
            weights[i] = capped * scale * scale
            ivars[i] = capped
        for i in range(BLOCK):
            excess[i] = values[i]
        for i in range(BLOCK):
            weight[i] = weights[i]
        for i in range(BLOCK):
            weighted_excess[i] = weights[i] * values[i]
        for i in range(BLOCK):
            ivar[i] = ivars[i]
        flux += BLOCK
        ivar += BLOCK
        excess += BLOCK
        weight += BLOCK
        weighted_excess += BLOCK
    for i in range(BLOCK):
        excess[i] = 0


cdef cloned summarise(
    const float* excess, const float* weighted, Py_ssize_t size, int used, float* summary
) noexcept nogil:
    """Products at a lag measure structure of that width, and noise adds nothing to them."""
    cdef Py_ssize_t i
    cdef float squares = 0, cubes = 0, lag1 = 0, lag3 = 0, lag8 = 0
    for i in range(size):
        squares += weighted[i] * excess[i]
        cubes += weighted[i] * excess[i] * excess[i]
        lag1 += weighted[i] * excess[i + 1]
        lag3 += weighted[i] * excess[i + 3]
        lag8 += weighted[i] * excess[i + 8]
    summary[1] = squares / used
    summary[2] = cubes / squares
    summary[3], summary[4], summary[5] = lag1, lag3, lag8


def flatten(
    const float[:, ::1] flux,  # in: (rows, bins), with VECTOR empty bins after every row's last
    float[:, ::1] ivar,  # in and out: the error floor is added to the noise
    const int[::1] first,  # in
    const int[::1] last,  # in
    const int[::1] used_bins,  # in
    float error_floor,  # in: as a fraction of the continuum
    float[:, ::1] weighted_excess,  # out: weight x (flux / continuum - 1)
    float[:, ::1] weight,  # out: the inverse variance of that excess
    float[:, ::1] summary,  # out: (rows, SUMMARY_NAMES), left alone for an empty row
):
    cdef Py_ssize_t row, k, size, blocks, start, bins = flux.shape[1]
    cdef float[:, ::1] space = np.zeros((6, bins + 2 * BLOCK), np.float32)
    cdef Scratch scratch = Scratch(
        &space[0, 0], &space[1, 0], &space[2, 0], &space[3, 0], &space[4, 0], &space[5, 0]
    )
    for k in range(2 * REACH):
        scratch.taps[k] = exp(-0.5 * ((k - REACH + 0.5) / NODE_SIGMA) ** 2)
    with nogil:
        for row in range(flux.shape[0]):
            memset(&weighted_excess[row, 0], 0, bins * sizeof(float))
            memset(&weight[row, 0], 0, bins * sizeof(float))
            start = first[row]
            size = last[row] + 1 - start
            if size <= 0:
                continue
            blocks = (size + BLOCK - 1) // BLOCK
            fit_nodes(&flux[row, start], &ivar[row, start], blocks, &scratch)
            scale_nodes(blocks, size, &scratch, &summary[row, 0])
            divide(
                &flux[row, start], &ivar[row, start], blocks, error_floor, &scratch,
                &weighted_excess[row, start], &weight[row, start],
            )
            summarise(
                scratch.excess, &weighted_excess[row, start], blocks * BLOCK, used_bins[row],
                &summary[row, 0],
            )


include "dropouts.pxi"
