"""Inverse-variance-weighted rebinning of a batch of spectra, less their wild pixels."""

from cython cimport floating
from libc.float cimport DBL_MAX
from libc.math cimport fabs, sqrt
from libc.string cimport memcpy, memset

from clones cimport cloned, prefetch
from sizes cimport VECTOR

import numpy as np

include "guard.pxi"

EMPTY_BINS = VECTOR

# In units of the row's best noise; keeps squares of absurd fluxes inside float32.
cdef double LARGEST_FLUX = 1e12


cdef cloned load_pixels(
    const floating* flux, const floating* ivar, Py_ssize_t size, double* values, double* weights,
    int* corrupt,
) noexcept nogil:
    cdef Py_ssize_t i
    cdef int count = 0
    cdef double value, weight
    cdef bint usable
    for i in range(size):
        value, weight = flux[i], ivar[i]
        usable = (weight > 0) & (weight <= DBL_MAX) & (fabs(value) <= DBL_MAX)
        count += (weight != 0) & (usable == 0)
        weights[i] = weight if usable else 0
        values[i] = value if usable else 0
    corrupt[0] = count


cdef cloned weigh_pixels(
    const double* values, const double* weights, Py_ssize_t size, double* pairs
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        pairs[2 * i], pairs[2 * i + 1] = weights[i], weights[i] * values[i]


cdef cloned sum_bins(
    const double* pairs, const int* starts, const int* targets, const double* shares,
    Py_ssize_t fours, double* sums, const char* next_flux, const char* next_ivar, Py_ssize_t span,
) noexcept nogil:
    """This loop leaves memory idle, so it also fetches `span` bytes of each of the next rows."""
    cdef Py_ssize_t j, k, stride = span // max(fours, 1)
    cdef double[2] total
    cdef const double* pixel
    for j in range(fours):
        prefetch(next_flux + j * stride, 0, 2)
        prefetch(next_ivar + j * stride, 0, 2)
        pixel = pairs + 2 * starts[j]
        for k in range(2):
            total[k] = sums[2 * targets[j] + k] + (
                (shares[0] * pixel[k] + shares[1] * pixel[2 + k])
                + (shares[2] * pixel[4 + k] + shares[3] * pixel[6 + k])
            )
        for k in range(2):
            sums[2 * targets[j] + k] = total[k]
        shares += 4


cdef cloned store_bins(
    const double* sums, Py_ssize_t bins, float* flux, float* ivar, double* noise, int* used
) noexcept nogil:
    cdef Py_ssize_t j
    cdef int count = 0
    cdef double value, unit, inverse
    # Positive doubles sort as their bits do, and an integer maximum vectorises.
    cdef long long bits, best = 0
    for j in range(bins):
        memcpy(&bits, &sums[2 * j], sizeof(double))
        best = max(best, bits)
    memcpy(&inverse, &best, sizeof(double))
    unit = sqrt(inverse)
    inverse = 1 / inverse if inverse > 0 else 0
    for j in range(bins):
        value = unit * sums[2 * j + 1] / sums[2 * j]
        ivar[j] = <float>(sums[2 * j] * inverse) if fabs(value) < LARGEST_FLUX else 0
        flux[j] = <float>value if ivar[j] > 0 else 0
        count += ivar[j] > 0
    used[0], noise[0] = count, sqrt(inverse)


def rebin(
    const floating[:, ::1] flux,  # in: (rows, pixels)
    const floating[:, ::1] ivar,  # in
    const int[::1] first,  # in: each row's first pixel
    const int[::1] last,  # in: and its last
    const int[::1] starts,  # in: (fours,), the first of four pixels that reach one bin
    const int[::1] targets,  # in: (fours,), that bin
    const double[:, ::1] shares,  # in: (fours, 4), the fraction of each pixel that lies in it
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
    cdef Py_ssize_t row, i, low, high, pixels = flux.shape[1], bins = binned_flux.shape[1]
    cdef double[::1] pairs = np.zeros(2 * (pixels + 4))
    cdef double[::1] sums = np.empty(2 * bins)
    cdef double[:, ::1] space = np.zeros((2, MARGIN + pixels + PADDING))
    cdef unsigned char[::1] marks = np.zeros(pixels + 2 * MARGIN, np.uint8)
    cdef Pixels own = Pixels(&space[0, MARGIN], &space[1, MARGIN], &marks[MARGIN], NULL, 0, 0)
    with nogil:
        for row in range(flux.shape[0]):
            low, high = first[row], last[row] + 1
            for i in range(2 * low):
                pairs[i] = 0
            for i in range(2 * high, 2 * pixels):
                pairs[i] = 0
            own.size, own.resolved = high - low, &resolved[0] + low
            load_pixels(
                &flux[row, 0] + low, &ivar[row, 0] + low, own.size, own.flux, own.ivar,
                &corrupt_pixels[row],
            )
            memset(own.flux + own.size, 0, PADDING * sizeof(double))
            memset(own.ivar + own.size, 0, PADDING * sizeof(double))
            wild_pixels[row] = set_aside_wild(&own) if guard else 0
            weigh_pixels(own.flux, own.ivar, own.size, &pairs[2 * low])
            memset(&sums[0], 0, 2 * bins * sizeof(double))
            i = min(row + 1, flux.shape[0] - 1)
            sum_bins(
                &pairs[0], &starts[0], &targets[0], &shares[0, 0], starts.shape[0], &sums[0],
                <const char*>&flux[i, 0], <const char*>&ivar[i, 0], pixels * sizeof(floating),
            )
            store_bins(
                &sums[0], bins, &binned_flux[row, 0], &binned_ivar[row, 0], &noise[row],
                &used_bins[row],
            )
            low, high = 0, bins - 1
            while high >= 0 and binned_ivar[row, high] == 0:
                high -= 1
            while low < high and binned_ivar[row, low] == 0:
                low += 1
            first_bin[row], last_bin[row] = low, high
