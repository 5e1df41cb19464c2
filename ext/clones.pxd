cdef extern from *:
    """
    #if defined(SPECFIND_VECTORS)  /* one variant alone, for `make test-vectors` */
    #define SPECFIND_CLONED __attribute__((target(SPECFIND_VECTORS))) void
    #elif defined(__x86_64__) && defined(__GLIBC__) && defined(__has_attribute) \\
        && !defined(__SANITIZE_ADDRESS__)
    #if __GNUC__ >= 12  /* the first that can ask for AVX2 and FMA together */
    #define SPECFIND_CLONED \\
        __attribute__((target_clones("avx512f", "arch=x86-64-v3", "default"))) void
    #elif __has_attribute(target_clones)
    #define SPECFIND_CLONED __attribute__((target_clones("avx512f", "fma", "default"))) void
    #endif
    #endif
    #ifndef SPECFIND_CLONED
    #define SPECFIND_CLONED void
    #endif
    """
    # The return type of a function that is compiled once per vector width and chosen on import.
    ctypedef void cloned "SPECFIND_CLONED"
    void prefetch "__builtin_prefetch"(const void* address, int for_writing, int locality) nogil
