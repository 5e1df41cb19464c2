"""Tree-ensemble inference, without branches."""

from libc.math cimport isnan

from clones cimport cloned

import numpy as np

cdef enum:
    ABREAST = 8  # independent walks, which hide each other's memory latency
    BLOCK = 48  # rows that share a tree while it is in the first-level cache


cdef packed struct Node:
    float threshold  # infinite at a leaf, which so leads to itself
    unsigned short feature
    unsigned short jump  # nodes from here to the left child; the right one follows it


cdef cloned load_row(
    const float* features, Py_ssize_t size, float missing, float* block
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        block[i] = missing if isnan(features[i]) else features[i]


cdef inline const Node* descend(const Node* node, const float* row) noexcept nogil:
    return node + node.jump + (row[node.feature] > node.threshold)


def sum_leaves(
    const float[:, ::1] features,  # in: (rows, features)
    const Py_ssize_t[::1] chosen,  # in: the rows to work on
    float missing,  # in: stands in for NaN
    const Node[::1] nodes,  # in
    const int[::1] roots,  # in: (trees,)
    const int[::1] depths,  # in: (trees,)
    const float[:, ::1] values,  # in: (nodes, outputs)
    double[:, ::1] totals,  # in and out: (rows, outputs), added to in the order of the trees
):
    cdef Py_ssize_t width = features.shape[1], outputs = values.shape[1]
    cdef float[:, ::1] block = np.zeros((BLOCK, width), np.float32)
    cdef double[:, ::1] sums = np.zeros((BLOCK, outputs))
    cdef Py_ssize_t index, start, count, tree, group, level, i, k
    cdef const Node* base = &nodes[0]
    cdef const Node* at[ABREAST]
    cdef const float* rows
    cdef const float* leaf_values = &values[0, 0]
    cdef double* group_sums
    with nogil:
        for index in range((chosen.shape[0] + BLOCK - 1) // BLOCK):
            start = index * BLOCK
            count = min(<Py_ssize_t>BLOCK, chosen.shape[0] - start)
            for i in range(count):
                load_row(&features[chosen[start + i], 0], width, missing, &block[i, 0])
                for k in range(outputs):
                    sums[i, k] = totals[chosen[start + i], k]
            for tree in range(roots.shape[0]):
                for group in range((count + ABREAST - 1) // ABREAST):
                    rows, group_sums = &block[group * ABREAST, 0], &sums[group * ABREAST, 0]
                    for i in range(ABREAST):
                        at[i] = base + roots[tree]
                    for level in range(depths[tree]):
                        for i in range(ABREAST):
                            at[i] = descend(at[i], rows + i * width)
                    if outputs == 1:
                        for i in range(ABREAST):
                            group_sums[i] += leaf_values[at[i] - base]
                    else:
                        for i in range(ABREAST):
                            for k in range(outputs):
                                group_sums[i * outputs + k] += leaf_values[
                                    (at[i] - base) * outputs + k
                                ]
            for i in range(count):
                for k in range(outputs):
                    totals[chosen[start + i], k] = sums[i, k]
