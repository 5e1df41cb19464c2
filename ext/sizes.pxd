# Sizes that several kernels, and the Python that feeds them, must agree on.
cdef enum:
    VECTOR = 16  # floats in the widest vector; every binned row ends in this many empty bins
    CACHE_LINE = 64  # bytes
    COMPONENTS = 6  # of a basis
