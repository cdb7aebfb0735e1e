"""Attention's forward pass in f16 with heads of 64, through pointers."""
import torch
import triton
import triton.language as tl
from common import integers, report_close


@triton.jit
def attention(q, k, v, out, length, D: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr):
    head = tl.program_id(1) * length * D + tl.arange(0, D)[None, :]
    mine = head + (tl.program_id(0) * BM + tl.arange(0, BM)[:, None]) * D
    queries = tl.load(q + mine)
    peak, total = tl.full((BM,), float("-inf"), tl.float32), tl.zeros((BM,), tl.float32)
    sums = tl.zeros((BM, D), tl.float32)
    for first in range(0, length, BN):
        theirs = head + (first + tl.arange(0, BN)[:, None]) * D
        scores = tl.dot(queries, tl.load(k + theirs).T)
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        weights, scale = tl.exp2(scores - new_peak[:, None]), tl.exp2(peak - new_peak)
        total = total * scale + tl.sum(weights, 1)
        sums = tl.dot(weights.to(tl.float16), tl.load(v + theirs), sums * scale[:, None])
        peak = new_peak
    tl.store(out + mine, (sums / total[:, None]).to(tl.float16))


HEADS, LENGTH, D = 24, 1024, 64
q = integers(1, -1, 1, HEADS, LENGTH, D) * (integers(2, 0, 11, HEADS, LENGTH, D) == 0)
k, v = integers(3, -1, 1, HEADS, LENGTH, D), integers(4, 0, 7, HEADS, LENGTH, D)
out = torch.empty(HEADS, LENGTH, D, dtype=torch.float16, device="cuda")
inputs = [x.half().cuda() for x in (q, k, v)]
attention[LENGTH // 128, HEADS](*inputs, out, LENGTH, D, 128, 64, num_warps=8, num_stages=3)
weights = (q @ k.mT).exp2()
report_close("attention", out, weights @ v / weights.sum(2, keepdim=True), 1e-3)
