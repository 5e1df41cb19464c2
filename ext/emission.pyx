"""Fits Gaussians of one width and redshift to a source's emission lines."""

from libc.math cimport M_PI, exp, sqrt
from libc.string cimport memset

import numpy as np

cdef enum:
    # The terms of one line's fit: three of its own, two that all lines share, and the data.
    FLUX, BASELINE, BLEND, SHIFT, WIDTH, DATA, TERMS

cdef double NO_PRIOR = 1e-9  # only keeps a line without data solvable
cdef double FARTHEST = 10  # sigmas; a Gaussian is 0 beyond

ctypedef double[TERMS] Terms


cdef inline double clipped(double value, double low, double high) noexcept nogil:
    return min(max(value, low), high)


cdef void add_gaussian(
    Terms* slopes, Py_ssize_t pixels, double centre, double sigma, double share, double blend
) noexcept nogil:
    """Add one member of a line to the model's slopes, for a flux of 1."""
    cdef Py_ssize_t i
    cdef double x, height, inverse = 1 / sigma
    for i in range(pixels):
        x = (i - centre) * inverse
        if -FARTHEST < x < FARTHEST:
            height = exp(-0.5 * x * x) * inverse * (1 / sqrt(2 * M_PI))
            slopes[i][FLUX] += share * height
            slopes[i][BLEND] += blend * height
            slopes[i][SHIFT] += share * height * x * inverse
            slopes[i][WIDTH] += share * height * (x * x - 1)


cdef void sum_products(
    const Terms* slopes, const double* data, const double* weight, Py_ssize_t pixels, double flux,
    Terms* gram,
) noexcept nogil:
    """One line's normal equations, with its priors; the blend's is a unit Gaussian."""
    cdef Py_ssize_t i, j, k
    cdef Terms terms
    cdef Terms[TERMS] sums
    memset(sums, 0, sizeof(sums))
    for i in range(pixels):
        terms[FLUX], terms[BASELINE], terms[DATA] = slopes[i][FLUX], 1, data[i]
        for j in range(BLEND, DATA):
            terms[j] = flux * slopes[i][j]
        for j in range(TERMS):
            for k in range(TERMS):
                sums[j][k] += weight[i] * terms[j] * terms[k]
    for j in range(TERMS):
        for k in range(TERMS):
            gram[j][k] = sums[j][k]
    gram[FLUX][FLUX] += NO_PRIOR
    gram[BASELINE][BASELINE] += NO_PRIOR
    gram[BLEND][BLEND] += 1


cdef void sweep(Terms* gram, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    """Gauss-Jordan elimination of these terms, in place.

    Their block becomes its inverse, their rows the solutions, and the rest the Schur complement.
    """
    cdef Py_ssize_t pivot, j, k
    cdef double factor
    for pivot in range(start, stop):
        factor, gram[pivot][pivot] = 1 / gram[pivot][pivot], 1
        for k in range(TERMS):
            gram[pivot][k] *= factor
        for j in range(TERMS):
            if j != pivot:
                factor, gram[j][pivot] = gram[j][pivot], 0
                for k in range(TERMS):
                    gram[j][k] -= factor * gram[pivot][k]


def fit_step(
    const double[:, :, ::1] data,  # in: (sources, lines, pixels)
    const double[:, :, ::1] weight,  # in: its inverse variance
    const double[:, ::1] centres,  # in: (sources, lines), in those pixels
    const double[::1] sigmas,  # in: (sources,), in pixels
    const int[::1] member_lines,  # in: (members,), the line that each Gaussian belongs to
    const double[:, ::1] members,  # in: (members, 3), its offset, its share of the flux, and
    # by how much that changes with the line's blend
    const double[::1] prior,  # in: (2,), the inverse variance of the shift and of log sigma
    const double[:, ::1] shapes,  # in: (sources, 2), those two so far, from the prior's centre
    double[:, ::1] flux,  # in and out: (sources, lines); 0 at first, which holds the shape still
    double[:, ::1] flux_variance,  # out
    double[:, ::1] steps,  # out: (sources, 2), to add to `shapes`
    double[::1] shift_variance,  # out
):
    """One round of Gauss-Newton, with each line's own terms eliminated before the shared ones."""
    cdef Py_ssize_t lines = data.shape[1], pixels = data.shape[2], source, line, member, j, k
    cdef double[:, ::1] space = np.empty((pixels + lines * TERMS, TERMS))
    cdef Terms* slopes = <Terms*>&space[0, 0]
    cdef Terms* gram
    cdef Terms[TERMS] shared
    with nogil:
        for source in range(data.shape[0]):
            memset(shared, 0, sizeof(shared))
            for line in range(lines):
                memset(slopes, 0, pixels * sizeof(Terms))
                for member in range(members.shape[0]):
                    if member_lines[member] == line:
                        add_gaussian(
                            slopes, pixels, centres[source, line] + members[member, 0],
                            sigmas[source], members[member, 1], members[member, 2],
                        )
                gram = slopes + pixels + line * TERMS
                sum_products(
                    slopes, &data[source, line, 0], &weight[source, line, 0], pixels,
                    max(flux[source, line], 0.0), gram,
                )
                sweep(gram, FLUX, SHIFT)
                for j in range(SHIFT, DATA):
                    for k in range(SHIFT, TERMS):
                        shared[j][k] += gram[j][k]
            for j in range(SHIFT, DATA):
                shared[j][j] += prior[j - SHIFT]
                shared[j][DATA] -= prior[j - SHIFT] * shapes[source, j - SHIFT]
            sweep(shared, SHIFT, DATA)
            steps[source, 0], steps[source, 1] = shared[SHIFT][DATA], shared[WIDTH][DATA]
            shift_variance[source] = shared[SHIFT][SHIFT]
            for line in range(lines):
                gram = slopes + pixels + line * TERMS
                flux[source, line], flux_variance[source, line] = gram[FLUX][DATA], gram[FLUX][FLUX]
                for j in range(SHIFT, DATA):
                    flux[source, line] -= gram[FLUX][j] * clipped(shared[j][DATA], -1, 1)
                    for k in range(SHIFT, DATA):
                        flux_variance[source, line] += gram[FLUX][j] * shared[j][k] * gram[FLUX][k]
