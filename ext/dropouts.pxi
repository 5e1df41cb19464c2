# Finds stretches in which a spectrum's light is simply missing, as behind a dead amplifier.
# Part of continuum.pyx. A trough or a forest has a soft edge or a ragged side, and stays.

cdef enum:
    LIP = 4  # bins on each side of an edge, within which the light must go or return
    SIDE = 16  # bins beside a dropout, which give the level that it falls from
    SHORTEST_DROPOUT = 8
    LONGEST_DROPOUT = 160  # 44,000 km/s

cdef float EDGE_SIGMAS = 3  # the first pass's test of a fall
cdef float DROPOUT_SIGMAS = 7  # of the light that is missing from the whole stretch
cdef float DARK = 0.1  # at most this share of the light is left inside
cdef float BRIGHT = 0.7  # and at least this share at the lips outside
cdef float ROUGH = 0.25  # the scatter beyond noise that the sides may have, as a share
cdef float DOUBT = 2  # sigmas, allowed in each of those tests


cdef struct Level:
    float mean
    float error
    float scatter  # beyond the noise


cdef inline Level level_of(
    const float* flux, const float* ivar, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    cdef Py_ssize_t i
    cdef float weight = 1e-30, total = 0, chi2 = 0, bins = stop - start
    for i in range(start, stop):
        weight += ivar[i]
        total += ivar[i] * flux[i]
    total /= weight
    for i in range(start, stop):
        chi2 += ivar[i] * (flux[i] - total) * (flux[i] - total)
    return Level(total, 1 / sqrtf(weight), sqrtf(max(chi2 - DOUBT * bins, <float>0) / weight))


cdef cloned mark_falls(
    const float* flux, const float* ivar, Py_ssize_t size, int* falls, int* count
) noexcept nogil:
    cdef Py_ssize_t i, k
    cdef int found = 0
    cdef float before, after, weight_before, weight_after, fall, limit = EDGE_SIGMAS * EDGE_SIGMAS
    for i in range(SIDE, size - SIDE):
        before = after = weight_before = weight_after = 0
        for k in range(LIP):
            before += ivar[i - 1 - k] * flux[i - 1 - k]
            weight_before += ivar[i - 1 - k]
            after += ivar[i + k] * flux[i + k]
            weight_after += ivar[i + k]
        before, after = before * weight_after, after * weight_before
        fall = before - after
        falls[i] = (before > 0) & (fall > after) & (
            fall * fall > limit * weight_before * weight_after * (weight_before + weight_after)
        )
        found += falls[i]
    count[0] = found


cdef inline bint is_cliff(Level side, Level lip, Level foot) noexcept nogil:
    return (
        lip.mean > BRIGHT * side.mean - DOUBT * lip.error
        and foot.mean < DARK * side.mean + DOUBT * foot.error
        and side.scatter < ROUGH * side.mean
    )


cdef Py_ssize_t dropout_end(
    const float* flux, const float* ivar, Py_ssize_t size, Py_ssize_t start
) noexcept nogil:
    """Where a dropout that begins at `start` ends, or 0 if none begins there."""
    cdef Level foot = level_of(flux, ivar, start + 1, start + 1 + LIP), after, inside
    cdef Level before = level_of(flux, ivar, start - SIDE, start - 1)
    cdef Py_ssize_t i, stop = 0
    cdef float evidence = 0, best = 0, level
    if not is_cliff(before, level_of(flux, ivar, start - LIP, start - 1), foot):
        return 0
    for i in range(start, min(start + LONGEST_DROPOUT, size - SIDE)):
        evidence += ivar[i] * (before.mean / 2 - flux[i])  # for no light against the same light
        if evidence > best:
            best, stop = evidence, i + 1
        elif evidence < 0 and i > start + LIP:
            break
    if stop - start < SHORTEST_DROPOUT:
        return 0
    inside = level_of(flux, ivar, start + 1, stop - 1)
    after = level_of(flux, ivar, stop + 1, stop + SIDE)
    foot = level_of(flux, ivar, stop - 1 - LIP, stop - 1)
    # In noise, the walls of a soft trough can pass for cliffs; but both lie below what is beyond.
    if (
        before.mean < BRIGHT * level_of(flux, ivar, max(start - 2 * SIDE, 0), start - SIDE).mean
        and after.mean < BRIGHT * level_of(flux, ivar, stop + SIDE, min(stop + 2 * SIDE, size)).mean
    ):
        return 0
    level = min(before.mean, after.mean)
    return stop * (
        is_cliff(after, level_of(flux, ivar, stop + 1, stop + LIP), foot)
        and level > DARK * max(before.mean, after.mean) + DOUBT * after.error
        and inside.mean < DARK * level + DOUBT * inside.error
        and level - inside.mean > DROPOUT_SIGMAS * inside.error
    )


def mask_dropouts(
    const float[:, ::1] flux,  # in: (rows, bins)
    float[:, ::1] ivar,  # in and out: set to 0 in each dropout, and one bin around it
    const int[::1] first,  # in
    const int[::1] last,  # in
    int[::1] masked_bins,  # out
):
    """Mask the stretches where the light drops at once to nothing, or below, and at once returns."""
    cdef int[::1] falls = np.zeros(flux.shape[1], np.int32)
    cdef Py_ssize_t row, size, i, k, stop
    cdef int count
    cdef const float* own_flux
    cdef float* own_ivar
    with nogil:
        for row in range(flux.shape[0]):
            own_flux, own_ivar = &flux[row, first[row]], &ivar[row, first[row]]
            size, masked_bins[row], i = last[row] + 1 - first[row], 0, SIDE
            mark_falls(own_flux, own_ivar, size, &falls[0], &count)
            while count and i < size - SIDE:
                stop = dropout_end(own_flux, own_ivar, size, i) if falls[i] else 0
                if stop:
                    for k in range(i - 1, stop + 1):
                        masked_bins[row] += own_ivar[k] > 0
                        own_ivar[k] = 0
                    i = stop
                i += 1
