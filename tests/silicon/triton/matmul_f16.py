"""f16 matrix product through pointers: 128x256x64 tiles in three stages."""
import torch
import triton
import triton.language as tl
from common import integers, report_exact


@triton.jit
def matmul_f16(a, b, c, n, k, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    rows = tl.program_id(1) * BM + tl.arange(0, BM)[:, None]
    columns = tl.program_id(0) * BN + tl.arange(0, BN)[None, :]
    inner = tl.arange(0, BK)
    a += rows * k + inner[None, :]
    b += inner[:, None] * n + columns
    total = tl.zeros((BM, BN), tl.float32)
    for _ in range(0, k, BK):
        total = tl.dot(tl.load(a), tl.load(b), total)
        a += BK
        b += BK * n
    tl.store(c + rows * n + columns, total.to(tl.float16))


M, N, K = 2048, 2048, 2048
a, b = integers(1, -2, 2, M, K), integers(2, -2, 2, K, N)
c = torch.empty(M, N, dtype=torch.float16, device="cuda")
matmul_f16[N // 256, M // 128](a.half().cuda(), b.half().cuda(), c, N, K, 128, 256, 64, num_warps=8, num_stages=3)
report_exact("matmul_f16", c, a @ b)
