"""Inverse-variance-weighted rebinning of a batch of spectra, less their wild pixels.

Each row is first brought to units near its own noise, so that single precision serves in any unit.
"""

from cython cimport floating
from libc.float cimport DBL_MAX, FLT_MAX
from libc.math cimport fabs, fabsf, frexp, ldexp, sqrtf
from libc.string cimport memcpy, memset

from clones cimport cloned, prefetch
from sizes cimport CACHE_LINE, VECTOR

import numpy as np

include "guard.pxi"

cdef enum:
    UNIT_SAMPLE = 12  # weights from which a row's unit is chosen

EMPTY_BINS = VECTOR

# In units of the row's best noise; keeps squares of absurd fluxes inside float32.
cdef float LARGEST_FLUX = 1e12
# In the row's unit. Values are cut off here, so that sums of them stay finite.
cdef float FLUX_LIMIT = 1e18
cdef float WEIGHT_LIMIT = 1e34


cdef int unit_exponent(const floating* ivar, Py_ssize_t size) noexcept nogil:
    """A power of two near 1 / sigma for the row's better pixels. Scaling by one rounds nothing."""
    cdef float[UNIT_SAMPLE] exponents
    cdef Py_ssize_t k, i, count = 0
    cdef int exponent, limit = 63 if floating is float else 511  # so that its square is finite
    for k in range(UNIT_SAMPLE):
        for i in range(k * size // UNIT_SAMPLE, (k + 1) * size // UNIT_SAMPLE):
            if 0 < ivar[i] <= DBL_MAX:
                frexp(ivar[i], &exponent)
                exponents[count] = exponent
                count += 1
                break
    exponent = <int>ranked(exponents, count, 3 * count // 4) // 2 if count else 0
    return min(max(exponent, -limit), limit)


cdef cloned load_pixels(
    const floating* flux, const floating* ivar, Py_ssize_t size, int exponent, float* values,
    float* weights, int* corrupt,
) noexcept nogil:
    cdef Py_ssize_t i
    cdef int count = 0
    cdef floating value, weight, largest = FLT_MAX if floating is float else DBL_MAX
    cdef floating gain = ldexp(1, exponent), weight_gain = ldexp(1, -2 * exponent)
    cdef floating flux_limit = FLUX_LIMIT, weight_limit = WEIGHT_LIMIT
    cdef float kept
    cdef bint usable
    for i in range(size):
        value, weight = flux[i], ivar[i]
        usable = (weight > 0) & (weight <= largest) & (<floating>fabs(value) <= largest)
        count += (weight != 0) & (usable == 0)
        kept = min(weight * weight_gain, weight_limit)
        kept = kept if usable else 0
        value = min(max(value * gain, -flux_limit), flux_limit)
        weights[i], values[i] = kept, <float>value if kept > 0 else 0
    corrupt[0] = count


cdef cloned weigh_pixels(float* values, const float* weights, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t i
    cdef float limit = WEIGHT_LIMIT
    for i in range(size):
        values[i] = min(max(values[i] * weights[i], -limit), limit)


cdef cloned share_out(
    const float* values, const float* weights, const int* starts, const int* fours,
    const float* shares, Py_ssize_t bins, float* value_parts, float* weight_parts,
) noexcept nogil:
    """Bring each bin's pixels down to four parts, as if the grid were aligned with the bins."""
    cdef Py_ssize_t j, k, four, pixel
    cdef float[4] value, weight
    for j in range(bins):
        pixel = starts[j]
        for k in range(4):
            value[k], weight[k] = shares[k] * values[pixel + k], shares[k] * weights[pixel + k]
        shares += 4
        for four in range(1, fours[j]):
            for k in range(4):
                value[k] += shares[k] * values[pixel + 4 * four + k]
                weight[k] += shares[k] * weights[pixel + 4 * four + k]
            shares += 4
        memcpy(value_parts + 4 * j, value, sizeof(value))
        memcpy(weight_parts + 4 * j, weight, sizeof(weight))


cdef cloned sum_fours(const float* parts, Py_ssize_t bins, float* sums) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(bins):
        sums[j] = (parts[4 * j] + parts[4 * j + 1]) + (parts[4 * j + 2] + parts[4 * j + 3])


cdef cloned store_bins(
    const float* sums, const float* weights, Py_ssize_t bins, float* flux, float* ivar,
    float* root, int* used,
) noexcept nogil:
    cdef Py_ssize_t j
    cdef float value, weight, unit, inverse, largest = LARGEST_FLUX
    # Positive floats sort as their bits do, and an integer maximum vectorises.
    cdef int bits, best = 0, count = 0
    for j in range(bins):
        memcpy(&bits, &weights[j], sizeof(float))
        best = max(best, bits)
    memcpy(&inverse, &best, sizeof(float))
    unit = sqrtf(inverse)
    inverse = 1 / inverse if inverse > <float>1e-30 else 0
    for j in range(bins):
        value = sums[j] / weights[j] * unit
        weight = weights[j] * inverse if fabsf(value) < largest else 0
        ivar[j], flux[j] = weight, value if weight > 0 else 0
        count += weight > 0
    used[0], root[0] = count, unit


def rebin(
    const floating[:, ::1] flux,  # in: (rows, pixels)
    const floating[:, ::1] ivar,  # in
    const int[::1] first,  # in: each row's first pixel
    const int[::1] last,  # in: and its last
    int aligned,  # in: 1 or 4 if every bin holds that many whole pixels, or else 0
    const int[::1] starts,  # in: (bins less EMPTY_BINS,), each one's first pixel; -4 at the least
    const int[::1] fours,  # in, unless aligned: how many groups of four pixels reach it; 1 or more
    const float[:, ::1] shares,  # in, unless aligned: (groups, 4), each pixel's share in its bin
    bint guard,  # in: whether to set wild pixels aside
    const unsigned char[::1] resolved,  # in: (pixels,), see guard.pxi
    float[:, ::1] binned_flux,  # out: (rows, bins), in units of the row's smallest binned noise
    float[:, ::1] binned_ivar,  # out
    double[::1] noise,  # out: that unit
    int[::1] first_bin,  # out: the first bin with data
    int[::1] last_bin,  # out: the last one, or first_bin - 1
    int[::1] used_bins,  # out: how many bins have data
    int[::1] corrupt_pixels,  # out: unmasked pixels that are not finite or have negative ivar
    int[::1] wild_pixels,  # out: how many were set aside
):
    cdef Py_ssize_t row, k, low, high, pixels = flux.shape[1], bins = starts.shape[0]
    cdef float[:, ::1] space = np.zeros((2, MARGIN + pixels + PADDING), np.float32)
    cdef float[:, ::1] parts = np.empty((2, 4 * bins + 1), np.float32)
    cdef float[:, ::1] totals = np.empty((2, bins + 1), np.float32)
    cdef unsigned char[::1] marks = np.zeros(pixels + 2 * MARGIN, np.uint8)
    cdef const float* sums[2]
    cdef Pixels own
    cdef Ahead ahead
    cdef int exponent
    cdef float root
    with nogil:
        for row in range(flux.shape[0]):
            low, high = first[row], last[row] + 1
            for k in range(2):
                memset(&space[k, MARGIN], 0, low * sizeof(float))
                memset(&space[k, MARGIN + high], 0, (pixels - high) * sizeof(float))
            own = Pixels(
                &space[0, MARGIN + low], &space[1, MARGIN + low], &marks[MARGIN],
                &resolved[0] + low, high - low, 0,
            )
            exponent = unit_exponent(&ivar[row, 0] + low, own.size)
            load_pixels(
                &flux[row, 0] + low, &ivar[row, 0] + low, own.size, exponent, own.flux, own.ivar,
                &corrupt_pixels[row],
            )
            k = min(row + 1, flux.shape[0] - 1)
            ahead = Ahead(
                <const char*>(&flux[k, 0] + low), <const char*>(&ivar[k, 0] + low), sizeof(floating)
            )
            wild_pixels[row] = set_aside_wild(&own, &ahead) if guard else 0
            weigh_pixels(own.flux, own.ivar, own.size)
            if not aligned:
                share_out(
                    &space[0, MARGIN], &space[1, MARGIN], &starts[0], &fours[0], &shares[0, 0],
                    bins, &parts[0, 0], &parts[1, 0],
                )
            for k in range(2):
                sums[k] = &space[k, MARGIN + starts[0]] if aligned else &parts[k, 0]
                if aligned != 1:
                    sum_fours(sums[k], bins, &totals[k, 0])
                    sums[k] = &totals[k, 0]
            store_bins(
                sums[0], sums[1], bins, &binned_flux[row, 0], &binned_ivar[row, 0], &root,
                &used_bins[row],
            )
            noise[row] = ldexp(1 / <double>root, -exponent) if root > 0 else 0
            for k in range(bins, binned_flux.shape[1]):
                binned_flux[row, k] = binned_ivar[row, k] = 0
            low, high = 0, bins - 1
            while high >= 0 and binned_ivar[row, high] == 0:
                high -= 1
            while low < high and binned_ivar[row, low] == 0:
                low += 1
            first_bin[row], last_bin[row] = low, high
