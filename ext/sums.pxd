cdef struct Sums:
    double flux
    double weight
    double ivar


cdef inline void accumulate(
    const float* flux, const float* ivar, Py_ssize_t size, bint weighted, Sums* running
) noexcept nogil:
    """Fill running[0..size] so that any window's sums cost two look-ups."""
    cdef Py_ssize_t i
    cdef double flux_sum = 0, ivar_sum = 0
    running[0] = Sums(0, 0, 0)
    if weighted:
        for i in range(size):
            flux_sum += <double>flux[i] * ivar[i]
            ivar_sum += ivar[i]
            running[i + 1] = Sums(flux_sum, ivar_sum, ivar_sum)
    else:
        for i in range(size):
            flux_sum += flux[i]
            ivar_sum += ivar[i]
            running[i + 1] = Sums(flux_sum, i + 1, ivar_sum)


cdef inline Sums window(const Sums* running, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    return Sums(
        running[stop].flux - running[start].flux,
        running[stop].weight - running[start].weight,
        running[stop].ivar - running[start].ivar,
    )
