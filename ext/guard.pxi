# Finds unmasked pixels that no source can have made. Part of resample.pyx, so that a row is read
# from memory once. One vector pass lists the suspects, and only those are judged one by one.

cdef enum:
    MARGIN = 16  # empty pixels on each side of a row; also how far a pixel's surroundings reach
    STRETCH = 64  # pixels that the first pass clears at once
    PADDING = STRETCH + MARGIN
    NEAR = 8  # pixels to the neighbours that the first pass compares a weight with
    FAR = 13
    WIDEST_SPIKE = 8  # pixels
    GARBAGE_COUNT = 3  # impossibly negative pixels within MARGIN condemn what lies around them
    GARBAGE_REACH = 12  # pixels
    RINGING_REACH = 2  # pixels that go with a lone negative one
    SAMPLE = 63  # pixels from which a row's own scatter and level are judged

cdef enum:  # why a pixel is suspect, and the verdict
    JUMP = 1
    NEGATIVE = 2
    HEAVY = 4
    WILD = 8

cdef float JUMP_SIGMAS = 7  # Gaussian noise gives this between neighbours once in a million
cdef float JUMP_SHARE = 0.2  # of the flux; smaller jumps are the lines of a bright star
cdef float CLIFF = 3  # a spike's first step is at least this many times the step before it
cdef float NEGATIVE_SIGMAS = 6
cdef float HEAVY_FACTOR = 20  # between sky lines a weight is about ten times its neighbours'
cdef float SPIKE_FOOT = 0.25  # a spike's width is taken at this share of its height
# The benefit of the doubt that each pixel of an edge gets: for noise, and as a share of the height
# for the ringing that a pipeline's resampling leaves beside the brightest real lines.
cdef float EDGE_SIGMAS = 2
cdef float EDGE_RINGING = 0.07
# By a spike's width in pixels: just under what a Gaussian of sigma 0.5 pixels gives in
# is_too_sharp, and from four pixels on, one of 0.75. Spectrographs draw 0.8 or more.
cdef float[5] SHARPEST = [0, 0.025, 0.1, 0.13, 0.17]
cdef float MAD_TO_SIGMA = 1.4826


cdef struct Pixels:
    float* flux  # 0 where unusable, as is ivar; both have MARGIN zeros before and PADDING after
    float* ivar
    unsigned char* marks  # with MARGIN on each side
    const unsigned char* resolved  # whether the pixel is fine enough to resolve the sharpest line
    Py_ssize_t size
    float floor  # in sigmas, the lowest credible flux


cdef struct Ahead:  # the caller's next row
    const char* flux
    const char* ivar
    Py_ssize_t item_size


cdef inline int suspicion(const float* flux, const float* ivar, Py_ssize_t i) noexcept nogil:
    """Why a pixel needs a closer look, or 0."""
    cdef float value = flux[i], weight = ivar[i], jump = value - flux[i - 1]
    cdef float around = ivar[i - FAR] + ivar[i - NEAR] + ivar[i + NEAR] + ivar[i + FAR]
    cdef float least = JUMP_SHARE * value + CLIFF * fabsf(flux[i - 1] - flux[i - 2])
    cdef int jumps = JUMP if jump * weight * fabsf(jump) > JUMP_SIGMAS * JUMP_SIGMAS else 0
    return (
        (jumps if jump > least else 0)
        | (NEGATIVE if value * weight * fabsf(value) < -NEGATIVE_SIGMAS * NEGATIVE_SIGMAS else 0)
        | (HEAVY if 4 * weight > HEAVY_FACTOR * around else 0)
    )


cdef cloned mark_suspects(
    const float* flux, const float* ivar, Py_ssize_t size, unsigned char* marks, int* kinds,
    const Ahead* ahead,
) noexcept nogil:
    """This loop leaves memory idle, so it also fetches the next row."""
    cdef Py_ssize_t stretch, i, start
    cdef int found, all_found = 0
    cdef int[STRETCH] own
    memset(marks - MARGIN, 0, size + 2 * MARGIN)
    for stretch in range((size + STRETCH - 1) // STRETCH):
        start, found = stretch * STRETCH, 0
        for i in range(STRETCH * ahead.item_size // CACHE_LINE):
            prefetch(ahead.flux + start * ahead.item_size + i * CACHE_LINE, 0, 2)
            prefetch(ahead.ivar + start * ahead.item_size + i * CACHE_LINE, 0, 2)
        for i in range(STRETCH):
            own[i] = suspicion(flux, ivar, start + i)
            found |= own[i]
        if found:
            all_found |= found
            for i in range(min(<Py_ssize_t>STRETCH, size - start)):
                marks[start + i] = own[i]
    kinds[0] = all_found


cdef cloned find_ranked(
    const float* values, Py_ssize_t count, Py_ssize_t rank, float* found
) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef int below
    cdef float best = -FLT_MAX
    for i in range(count):
        below = 0
        for j in range(count):
            below += values[j] < values[i]
        best = values[i] if (below <= rank) & (values[i] > best) else best
    found[0] = best


cdef inline float ranked(const float* values, Py_ssize_t count, Py_ssize_t rank) noexcept nogil:
    """The value that sorting would put at `rank`. Counting has no branch to mispredict."""
    cdef float found
    find_ranked(values, count, rank, &found)
    return found


cdef Py_ssize_t surroundings(
    const Pixels* row, const float* values, Py_ssize_t pixel, float* out
) noexcept nogil:
    cdef Py_ssize_t i, count = 0
    for i in range(pixel - MARGIN, pixel + MARGIN + 1):
        out[count] = values[i]
        count += row.ivar[i] > 0
    return count


cdef void judge_noise(Pixels* row) noexcept nogil:
    """Allow for errors that are too small throughout, and for a sky taken off twice."""
    cdef float[SAMPLE] steps, levels
    cdef float scatter = 1, level = 0
    cdef Py_ssize_t k, i, count = 0
    for k in range(SAMPLE):
        i = k * row.size // SAMPLE
        if row.ivar[i] > 0 and row.ivar[i + 1] > 0:
            levels[count] = row.flux[i] * sqrtf(row.ivar[i])
            steps[count] = fabsf(row.flux[i + 1] - row.flux[i]) * sqrtf(row.ivar[i] / 2)
            count += 1
    if count:
        scatter = max(MAD_TO_SIGMA * ranked(steps, count, count // 2), <float>1)
        level = min(ranked(levels, count, count // 2), <float>0)
    row.floor = level - NEGATIVE_SIGMAS * scatter


cdef inline bint is_negative(const Pixels* row, Py_ssize_t pixel) noexcept nogil:
    return row.marks[pixel] & NEGATIVE and row.flux[pixel] * sqrtf(row.ivar[pixel]) < row.floor


cdef inline void condemn(Pixels* row, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(first, last + 1):
        row.marks[i] |= WILD


cdef void judge_negative(Pixels* row, Py_ssize_t pixel) noexcept nogil:
    cdef Py_ssize_t i, count = 0, reach
    if is_negative(row, pixel):
        for i in range(pixel - MARGIN, pixel + MARGIN + 1):
            count += is_negative(row, i)
        reach = GARBAGE_REACH if count >= GARBAGE_COUNT else RINGING_REACH
        condemn(row, pixel - reach, pixel + reach)


cdef void judge_weight(Pixels* row, Py_ssize_t pixel) noexcept nogil:
    cdef float[2 * MARGIN + 1] near
    cdef Py_ssize_t count = surroundings(row, row.ivar, pixel, near)
    if row.ivar[pixel] > HEAVY_FACTOR * ranked(near, count, 2 * (count - 1) // 3):
        condemn(row, pixel, pixel)


cdef inline bint is_too_sharp(
    const Pixels* row, Py_ssize_t edge, Py_ssize_t outwards, float level, float doubt,
    float sharpest,
) noexcept nogil:
    """After a Gaussian blur, three neighbours obey left x right >= exp(-1/sigma^2) x middle^2."""
    cdef float middle = row.flux[edge] - level - doubt, inner = 0, outer
    if row.ivar[edge + outwards] == 0:
        return True  # so that the other edge decides
    outer = max(row.flux[edge + outwards] - level, <float>0)
    if row.ivar[edge - outwards] > 0:
        inner = max(row.flux[edge - outwards] - level, <float>0)
    return middle > 0 and (outer + doubt) / middle * (inner + doubt) < sharpest * middle


cdef void judge_jump(Pixels* row, Py_ssize_t pixel) noexcept nogil:
    """Condemn a spike whose edges are sharper than a spectrograph can draw."""
    cdef float[2 * MARGIN + 1] near
    cdef const float* flux = row.flux
    cdef Py_ssize_t i, first = pixel, last = pixel, count, edges
    cdef float level, height, doubt, sharpest, top = flux[pixel]
    # Most suspects are the foot of a real line, which soon towers over them.
    if SPIKE_FOOT * (flux[pixel + 1] - flux[pixel - 1]) > top - flux[pixel - 1]:
        return
    count = surroundings(row, flux, pixel, near)
    level = ranked(near, count, count // 2)
    if (top - level) * sqrtf(row.ivar[pixel]) < JUMP_SIGMAS:
        return
    while row.ivar[last + 1] > 0 and flux[last + 1] - level > SPIKE_FOOT * (top - level):
        last += 1
        top = max(top, flux[last])
        if last - first >= WIDEST_SPIKE:
            return
    for i in range(count):
        near[i] = fabsf(near[i] - level)
    height, sharpest = top - level, SHARPEST[min(last - first + 1, 4)]
    doubt = max(1 / sqrtf(row.ivar[pixel]), MAD_TO_SIGMA * ranked(near, count, count // 2))
    doubt = max(EDGE_SIGMAS * doubt, EDGE_RINGING * height)
    edges = is_too_sharp(row, first, -1, level, doubt, sharpest)
    edges += is_too_sharp(row, last, 1, level, doubt, sharpest)
    # A narrow line between two pixels has one sharp edge, but a wide one has none.
    if edges == 2 or edges and last - first >= 3 and row.ivar[first - 1] * row.ivar[last + 1] > 0:
        condemn(row, first, last)


cdef int set_aside_wild(Pixels* row, const Ahead* ahead) noexcept nogil:
    """Zero the wild pixels' flux and ivar, and return how many they are."""
    cdef Py_ssize_t i, first = row.size, last = -1
    cdef int kinds, count = 0
    cdef unsigned long long eight
    mark_suspects(row.flux, row.ivar, row.size, row.marks, &kinds, ahead)
    if not kinds:
        return 0
    if kinds & NEGATIVE:
        judge_noise(row)
    i = 0
    while i < row.size:
        memcpy(&eight, row.marks + i, 8)
        if not eight:
            i += 8
            continue
        if row.marks[i] & NEGATIVE:
            judge_negative(row, i)
        if row.marks[i] & HEAVY and not row.marks[i] & WILD:
            judge_weight(row, i)
        if row.marks[i] & JUMP and row.resolved[i] and not row.marks[i] & WILD:
            judge_jump(row, i)
        if row.marks[i] & WILD:
            first, last = min(first, i), i
        i += 1
    for i in range(max(first - MARGIN, 0), last + 1):
        if row.marks[i] & WILD and row.ivar[i] > 0:
            row.flux[i] = row.ivar[i] = 0
            count += 1
    return count
