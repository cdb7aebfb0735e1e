"""Numba kernels with shared memory, atomics, a stream and pinned memory."""

import numpy as np
from numba import cuda, float32

TILE, SIZE, BINS = 16, 64, 10


@cuda.jit
def multiply(a, b, c):
    left, right = cuda.shared.array((TILE, TILE), float32), cuda.shared.array((TILE, TILE), float32)
    column, row = cuda.grid(2)
    x, y = cuda.threadIdx.x, cuda.threadIdx.y
    total = float32(0)
    for start in range(0, a.shape[1], TILE):
        left[y, x], right[y, x] = a[row, start + x], b[start + y, column]
        cuda.syncthreads()
        for k in range(TILE):
            total += left[y, k] * right[k, x]
        cuda.syncthreads()
    c[row, column] = total


@cuda.jit
def count(values, counts):
    for i in range(cuda.grid(1), values.size, cuda.gridsize(1)):
        cuda.atomic.add(counts, values[i] % BINS, 1)


random = np.random.default_rng(1)
a, b = random.integers(-4, 5, (2, SIZE, SIZE)).astype(np.float32)
c = cuda.device_array_like(a)
multiply[(SIZE // TILE,) * 2, (TILE, TILE)](cuda.to_device(a), cuda.to_device(b), c)
np.testing.assert_array_equal(c.copy_to_host(), a @ b)

stream, values = cuda.stream(), cuda.pinned_array(5000, np.int64)
values[:] = random.integers(0, 1000, values.size)
counts = cuda.to_device(np.zeros(BINS, np.int32), stream)
count[4, 128, stream](cuda.to_device(values, stream), counts)
np.testing.assert_array_equal(counts.copy_to_host(), np.bincount(values % BINS))
print("ok")
