"""Persistent bf16 matrix product with tensor descriptors: A's and B's from the host, C's made in the kernel."""
import torch
import triton
import triton.language as tl
from common import integers, report_exact
from triton.tools.tensor_descriptor import TensorDescriptor


@triton.jit
def matmul_descriptors(a, b, c, m, n, k, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    out = tl.make_tensor_descriptor(c, [m, n], [n, 1], [BM, BN])
    across = tl.cdiv(n, BN)
    for tile in range(tl.program_id(0), tl.cdiv(m, BM) * across, tl.num_programs(0)):
        top, left = tile // across * BM, tile % across * BN
        total = tl.zeros((BM, BN), tl.float32)
        for inner in range(0, k, BK):
            total = tl.dot(a.load([top, inner]), b.load([left, inner]).T, total)
        out.store([top, left], total.to(tl.bfloat16))


M, N, K = 3072, 2048, 1024
a, b = integers(1, -2, 2, M, K), integers(2, -2, 2, N, K)
c = torch.empty(M, N, dtype=torch.bfloat16, device="cuda")
triton.set_allocator(lambda size, alignment, stream: torch.empty(size, dtype=torch.int8, device="cuda"))
maps = [TensorDescriptor.from_tensor(x.bfloat16().cuda(), [128, 64]) for x in (a, b)]
matmul_descriptors[(132,)](*maps, c, M, N, K, 128, 128, 64, num_warps=4, num_stages=4)
report_exact("matmul_descriptors", c, a @ b.T)
