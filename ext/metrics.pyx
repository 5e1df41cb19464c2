"""SQUEzE's three metrics for every line of every trial redshift."""

from libc.math cimport NAN, fabs, log, sqrt

from sums cimport Sums, accumulate, window

import numpy as np


cdef struct Finder:
    # A table, uniform in log wavelength, of a pixel just at or before each wavelength.
    const double* wave
    const int* guesses
    Py_ssize_t cells
    double log_start
    double cells_per_log


cdef inline Py_ssize_t first_pixel_from(
    const Finder* finder, double edge, double cell
) noexcept nogil:
    cdef Py_ssize_t pixel = finder.guesses[<Py_ssize_t>min(max(cell, 0.0), finder.cells - 1.0)]
    pixel += finder.wave[pixel] < edge
    while finder.wave[pixel] < edge:
        pixel += 1
    return pixel


cdef inline void store_metrics(Sums peak, Sums blue, Sums red, float* out) noexcept nogil:
    cdef double b = blue.flux / blue.weight, r = red.flux / red.weight, ratio, variance
    if b + r == 0:
        return
    cdef double inverse = 1 / (b + r)
    ratio = 2 * peak.flux / peak.weight * inverse
    out[0] = ratio
    out[2] = fabs((r - b) * inverse)
    if peak.ivar > 0 and blue.ivar > 0 and red.ivar > 0:
        variance = 4 / peak.ivar + ratio * ratio * (blue.ivar + red.ivar) / (
            4 * blue.ivar * red.ivar
        )
        out[1] = (ratio - 1) * fabs(b + r) / sqrt(variance)


def measure_lines(
    const double[::1] wave,  # in: (pixels + 1,), increasing, and ending with infinity
    const int[::1] guesses,  # in: see Finder
    double log_start,  # in
    double cells_per_log,  # in
    const float[:, ::1] flux,  # in: (rows, pixels)
    const float[:, ::1] ivar,  # in
    const int[::1] first,  # in
    const int[::1] last,  # in
    bint weighted,  # in: false for upstream's unweighted means
    const int[::1] rows,  # in: (trials,), fastest when sorted
    const double[::1] redshifts,  # in: (trials,), above -1
    const double[:, ::1] windows,  # in: (lines, 6), rest-frame ends of the peak, blue and red
    float[:, :] metrics,  # out: (trials, 3 x lines): ratio, contrast, slope; rows contiguous
):
    cdef Finder finder = Finder(&wave[0], &guesses[0], guesses.shape[0], log_start, cells_per_log)
    cdef double[:, ::1] window_cells = np.log(windows) * cells_per_log
    cdef double[:, ::1] space = np.empty((flux.shape[1] + 1, 3))
    cdef Sums* running = <Sums*>&space[0, 0]
    cdef Py_ssize_t trial, line, k, pixel, half, row = -1, start = 0, stop = 0
    cdef Py_ssize_t[6] ends
    cdef double stretch, shift, edge
    cdef Sums peak, blue, red
    cdef float* out
    with nogil:
        for trial in range(rows.shape[0]):
            if rows[trial] != row:
                row = rows[trial]
                start, stop = first[row], last[row] + 1
                accumulate(
                    &flux[row, 0] + start, &ivar[row, 0] + start, stop - start, weighted, running
                )
            stretch = 1 + redshifts[trial]
            shift = (log(stretch) - log_start) * cells_per_log
            for line in range(windows.shape[0]):
                out = &metrics[trial, 3 * line]
                out[0] = out[1] = out[2] = NAN
                if (
                    stop <= start
                    or windows[line, 0] * stretch > wave[stop - 1]
                    or windows[line, 1] * stretch < wave[start]
                ):
                    continue
                for k in range(6):
                    edge = windows[line, k] * stretch
                    pixel = first_pixel_from(&finder, edge, window_cells[line, k] + shift)
                    pixel += (k & 1) & (wave[pixel] == edge)  # both ends are included
                    ends[k] = min(max(pixel, start), stop) - start
                half = (ends[1] - ends[0]) // 2
                if ends[3] - ends[2] < half or ends[5] - ends[4] < half:
                    continue
                peak = window(running, ends[0], ends[1])
                blue = window(running, ends[2], ends[3])
                red = window(running, ends[4], ends[5])
                if peak.weight > 0 and blue.weight > 0 and red.weight > 0:
                    store_metrics(peak, blue, red, out)
