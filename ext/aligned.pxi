cdef aligned_vectors(Py_ssize_t planes, Py_ssize_t size):
    """Zeros of shape (planes, size, VECTOR), in which no vector straddles two cache lines."""
    space = np.zeros((planes * size + 1) * VECTOR, np.float32)
    start = VECTOR - space.ctypes.data // space.itemsize % VECTOR
    return space[start : start + planes * size * VECTOR].reshape(planes, size, VECTOR)
