# The shapes of lines: narrow or broad, two-sided or a step, and what a fit leaves over.
# Part of templates.pyx, whose Batch these kernels take.

cdef enum:
    MEDIAN_REACH = 3  # bins on each side; the median of seven passes over any narrow line
    BLOCK = 8  # bins over which residuals are summed, about the core of a broad line
    LINE_BLOCKS = 8  # blocks that hold the whole of a broad line
    PROFILE_WINDOWS = 7
    NARROW_REACH = 13  # lags, or 3,600 km/s: how far broad lines can lie from the narrow ones

PROFILE_NAMES = ("TWO_SIDED_SN", "WING_SN", "WING_HEIGHT", "TROUGH_SN")
NARROW_NAMES = (
    "SHARPEST_PEAK", "EMITTER_SCORE", "EMITTER_SUPPORT", "EMITTER_OFFSET", "NARROW_SCORE",
    "NARROW_SUPPORT", "NARROW_OFFSET",
)
RESIDUAL_NAMES = (
    "ROBUST_GAIN", "OTHER_LINES_GAIN", "MISFIT", "MISFIT_ELSEWHERE", "MISFIT_SHARE",
    "HIGHEST_RESIDUAL", "LOWEST_RESIDUAL",
)

cdef float KEPT_SIGMAS = 1.5  # how far from the median a bin of the broad part may lie
cdef float NARROW_WING = 0.35  # a narrow line's height one bin from its centre
cdef float SOFTENING = 4  # in sigmas; scores grow more slowly beyond it, so that no one line rules


cdef inline float middle(float a, float b, float c) noexcept nogil:
    return max(min(a, b), min(max(a, b), c))


cdef inline float median_of_seven(const float* v) noexcept nogil:
    """With the first three and the last three sorted, two more steps find the middle."""
    cdef float low = min(min(v[0], v[1]), v[2]), high = max(max(v[0], v[1]), v[2])
    cdef float other_low = min(min(v[4], v[5]), v[6]), other_high = max(max(v[4], v[5]), v[6])
    cdef float mid = middle(v[0], v[1], v[2]), other_mid = middle(v[4], v[5], v[6])
    cdef float third = min(max(mid, other_low), max(low, other_mid))
    cdef float fourth = max(min(mid, other_high), min(high, other_mid))
    return middle(min(third, min(high, other_high)), max(fourth, max(low, other_low)), v[3])


cdef cloned split_row(const Row* row, float* excess, float* broad, float* narrow) noexcept nogil:
    cdef Py_ssize_t i
    cdef float weight, above, limit, kept_sigmas = KEPT_SIGMAS
    cdef const float* weights = row.weight
    cdef const float* weighted = row.weighted_excess
    for i in range(row.size):
        excess[MEDIAN_REACH + i] = weighted[i] / (weights[i] + <float>1e-30)
    for i in range(MEDIAN_REACH):
        excess[MEDIAN_REACH + row.size + i] = 0
    for i in range(row.size):
        narrow[i] = weighted[i] - weights[i] * median_of_seven(excess + i)
    for i in range(row.size):
        above, limit = narrow[i], kept_sigmas * sqrtf(weights[i])
        broad[i] = weighted[i] - above + min(max(above, -limit), limit)


def split_by_width(
    Batch batch,  # in
    float[:, ::1] broad,  # out: the weighted excess with narrow features clipped off
    float[:, ::1] narrow,  # out: the weighted excess over the running median
):
    """Part each spectrum's broad features from its narrow ones."""
    cdef float[::1] excess = np.zeros(broad.shape[1] + 2 * MEDIAN_REACH, np.float32)
    cdef Py_ssize_t index, start
    cdef Row row
    with nogil:
        for index in range(broad.shape[0]):
            row, start = batch.row(index), batch.first[index]
            memset(&broad[index, 0], 0, broad.shape[1] * sizeof(float))
            memset(&narrow[index, 0], 0, broad.shape[1] * sizeof(float))
            split_row(&row, &excess[0], &broad[index, start], &narrow[index, start])


cdef cloned scan_comb(
    const Row* row, const int* line_bins, const float* strengths, Py_ssize_t lines,
    Py_ssize_t lags, float* snr, float* scores,
) noexcept nogil:
    cdef Py_ssize_t i, line, shift
    cdef float value, strength, wing = NARROW_WING, softness = 1 / SOFTENING
    cdef const float* weight = row.weight
    cdef const float* weighted = row.weighted_excess
    for i in range(1, row.size - 1):
        value = (weighted[i] + wing * (weighted[i - 1] + weighted[i + 1])) / sqrtf(
            weight[i] + wing * wing * (weight[i - 1] + weight[i + 1]) + <float>1e-30
        )
        snr[i] = value / sqrtf(1 + softness * fabsf(value))
    snr[0] = snr[row.size - 1] = 0
    for i in range(lags):
        scores[i] = 0
    for line in range(lines):
        shift, strength = line_bins[line] - row.offset, strengths[line]
        for i in range(max(-shift, 0), min(row.size - shift, lags)):
            scores[i] += strength * snr[i + shift]


cdef cloned find_highest(const float* values, int size, int* place) noexcept nogil:
    """The first place of the highest value, or 0 if none is positive."""
    # Positive floats sort as their bits do, and integer maxima vectorise.
    cdef int i, bits, best = 0, first = size
    for i in range(size):
        memcpy(&bits, values + i, sizeof(int))
        best = max(best, bits)
    for i in range(size):
        memcpy(&bits, values + i, sizeof(int))
        first = min(first, i if bits == best else size)
    place[0] = first if best > 0 else 0


cdef inline float comb_lines(
    const Row* row, const int* line_bins, const float* strengths, Py_ssize_t lines, int lag,
    const float* snr, float* each,
) noexcept nogil:
    """Fill in each line's signal-to-noise, and return the largest term of the score."""
    cdef Py_ssize_t line, at
    cdef float largest = 0
    for line in range(lines):
        at = line_bins[line] - row.offset + lag
        each[line] = NAN
        if 0 <= at < row.size and row.weight[at] > 0:
            each[line] = snr[at]
            largest = max(largest, strengths[line] * snr[at])
    return largest


def measure_narrow_lines(
    Batch batch,  # in: the narrow part
    const int[::1] rows,  # in: (trials,), fastest when sorted
    const int[::1] lags,  # in: (trials,)
    const int[::1] line_bins,  # in: (lines,), template bins
    const float[::1] strengths,  # in: (lines,), each one's weight in the score
    int last_lag,  # in: of the scan
    float[:, :] out,  # out: (trials, NARROW_NAMES + lines); rows contiguous
):
    """Scan a comb of narrow lines: its best lag of all, and its best lag near each trial."""
    cdef float[::1] snr = np.zeros(batch.weight.shape[1], np.float32)
    cdef float[::1] scores = np.zeros(last_lag + 1, np.float32)
    cdef Py_ssize_t trial, k, index = -1, lines = line_bins.shape[0], named = len(NARROW_NAMES)
    cdef int peak = 0, best = 0, near, low
    cdef float largest = 0
    cdef float* own
    cdef Row row
    with nogil:
        for trial in range(rows.shape[0]):
            own = &out[trial, 0]
            if rows[trial] != index:
                index = rows[trial]
                row = batch.row(index)
                scan_comb(
                    &row, &line_bins[0], &strengths[0], lines, last_lag + 1, &snr[0], &scores[0]
                )
                find_highest(&snr[0], row.size, &peak)
                find_highest(&scores[0], last_lag + 1, &best)
                largest = comb_lines(
                    &row, &line_bins[0], &strengths[0], lines, best, &snr[0], own + named
                )
            own[0], own[1], own[2] = snr[peak], scores[best], scores[best] - largest
            own[3] = best - lags[trial]
            for k in range(4, named + lines):
                own[k] = NAN
            if lags[trial] <= last_lag:
                low = max(lags[trial] - NARROW_REACH, 0)
                find_highest(&scores[low], min(lags[trial] + NARROW_REACH, last_lag) + 1 - low, &near)
                near += low
                own[4], own[6] = scores[near], near - lags[trial]
                own[5] = scores[near] - comb_lines(
                    &row, &line_bins[0], &strengths[0], lines, near, &snr[0], own + named
                )


cdef cloned sum_blocks(const float* values, Py_ssize_t blocks, float* sums) noexcept nogil:
    cdef Py_ssize_t b
    cdef const float* v
    for b in range(blocks):
        v = values + BLOCK * b
        sums[b] = ((v[0] + v[1]) + (v[2] + v[3])) + ((v[4] + v[5]) + (v[6] + v[7]))


cdef cloned weigh_model(
    const Row* row, const float* basis, Py_ssize_t stride, const float* given, float* out
) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef float model
    cdef float[COMPONENTS] coefficients
    for j in range(COMPONENTS):
        coefficients[j] = given[j]
    for i in range(row.size):
        model = 0
        for j in range(COMPONENTS):
            model += coefficients[j] * basis[j * stride + i]
        out[i] = row.weight[i] * model


cdef inline float soft_square(float sigmas) noexcept nogil:
    """The square up to about 2, and a straight line beyond (the pseudo-Huber loss)."""
    return 8 * (sqrtf(1 + <float>0.25 * sigmas * sigmas) - 1)


cdef inline float highest(const float* values, Py_ssize_t size) noexcept nogil:
    cdef int place
    find_highest(values, size, &place)
    return max(values[place], <float>0)


cdef cloned judge_blocks(
    const float* data, const float* model, const float* weight, Py_ssize_t blocks, float* scratch,
    float* out,
) noexcept nogil:
    cdef Py_ssize_t b, k, span = blocks + LINE_BLOCKS
    cdef float scale, residual, gain = 0, misfit = 0, used = 0, total
    cdef float* gains = scratch
    cdef float* misfits = scratch + span
    cdef float* residuals = scratch + 2 * span
    cdef float* sums = scratch + 3 * span
    for b in range(blocks):
        residuals[b] = (data[b] - model[b]) / sqrtf(weight[b] + <float>1e-30)
    for b in range(blocks):
        misfits[b] = soft_square(residuals[b])
        misfit += misfits[b]
    for b in range(blocks):
        gains[b] = soft_square(data[b] / sqrtf(weight[b] + <float>1e-30)) - misfits[b]
        gain += gains[b]
        used += <float>1 if weight[b] > 0 else <float>0
    for b in range(blocks, span):
        gains[b] = misfits[b] = 0
    for b in range(blocks):
        total = 0
        for k in range(LINE_BLOCKS):
            total += gains[b + k]
        sums[b] = total
    out[0], out[1] = gain, gain - highest(sums, blocks)
    for b in range(blocks):
        total = 0
        for k in range(LINE_BLOCKS):
            total += misfits[b + k]
        sums[b] = total
    out[2], out[3] = misfit / used, (misfit - highest(sums, blocks)) / used
    out[4] = misfit / (misfit + gain + 1)
    out[5] = highest(residuals, blocks)
    for b in range(blocks):
        sums[b] = -residuals[b]
    out[6] = -highest(sums, blocks)


def measure_residuals(
    Batch batch,  # in
    const int[::1] rows,  # in: (trials,), fastest when sorted
    const int[::1] lags,  # in: (trials,)
    const float[:, ::1] basis,  # in: (BASIS_SIZE, template bins)
    const float[:, :] coefficients,  # in: (trials, BASIS_SIZE); rows contiguous
    float[:, :] out,  # out: (trials, RESIDUAL_NAMES); rows contiguous
):
    """How much a fit explains and leaves, by a loss under which no one fault decides."""
    cdef float[:, ::1] space = np.zeros((5, batch.weight.shape[1] + 4 * LINE_BLOCKS), np.float32)
    cdef Py_ssize_t trial, blocks = 0, index = -1
    cdef Row row
    with nogil:
        for trial in range(rows.shape[0]):
            if rows[trial] != index:
                index = rows[trial]
                row = batch.row(index)
                blocks = row.size // BLOCK
                sum_blocks(row.weighted_excess, blocks, &space[0, 0])
                sum_blocks(row.weight, blocks, &space[1, 0])
            weigh_model(
                &row, &basis[0, row.offset - lags[trial]], basis.shape[1], &coefficients[trial, 0],
                &space[2, 0],
            )
            sum_blocks(&space[2, 0], blocks, &space[3, 0])
            judge_blocks(
                &space[0, 0], &space[3, 0], &space[1, 0], blocks, &space[4, 0], &out[trial, 0]
            )


cdef inline float contrast(float flux, float weight, float other, float other_weight) noexcept nogil:
    """The signal-to-noise of one window's mean over another's; NaN if either is empty."""
    cdef float product = weight * other_weight * (weight + other_weight)
    return (flux * other_weight - other * weight) / sqrtf(product) if product > 0 else NAN


cdef cloned measure_profile(
    const Row* row, Py_ssize_t centre, const int* edges, float* out
) noexcept nogil:
    cdef float[PROFILE_WINDOWS] f, w
    cdef Py_ssize_t k, i
    cdef float blue, red, flux, weight, sides, side_weight
    for k in range(PROFILE_WINDOWS):
        flux = weight = 0
        for i in range(max(centre + edges[k], 0), min(centre + edges[k + 1], row.size)):
            flux += row.weighted_excess[i]
            weight += row.weight[i]
        f[k], w[k] = flux, weight
    flux, weight = f[2] + f[3] + f[4], w[2] + w[3] + w[4]
    blue, red = contrast(flux, weight, f[0], w[0]), contrast(flux, weight, f[6], w[6])
    out[0] = blue if blue < red or red != red else red
    flux, weight, sides, side_weight = f[2] + f[4], w[2] + w[4], f[0] + f[6], w[0] + w[6]
    out[1] = contrast(flux, weight, sides, side_weight)
    out[2] = flux / weight - sides / side_weight if weight * side_weight > 0 else NAN
    out[3] = contrast(f[1], w[1], f[5], w[5])


def measure_profiles(
    Batch batch,  # in
    const int[::1] rows,  # in: (trials,)
    const int[::1] lags,  # in: (trials,)
    const int[::1] line_bins,  # in: (lines,), template bins
    const int[::1] edges,  # in: (8,), in bins from a line: side, foot, wing, core, wing, foot, side
    float[:, :] out,  # out: (trials, lines x PROFILE_NAMES); rows contiguous
):
    """Whether each line stands above both its sides, and whether it has wings."""
    cdef Py_ssize_t trial, line, centre, k, named = len(PROFILE_NAMES)
    cdef Row row
    with nogil:
        for trial in range(rows.shape[0]):
            row = batch.row(rows[trial])
            for line in range(line_bins.shape[0]):
                centre = line_bins[line] - row.offset + lags[trial]
                if -edges[5] < centre < row.size - edges[2]:
                    measure_profile(&row, centre, &edges[0], &out[trial, named * line])
                else:
                    for k in range(named):
                        out[trial, named * line + k] = NAN
