"""Softmax over f32 rows of 1,500, one block to a row."""
import torch
import triton
import triton.language as tl
from common import integers, report_close


@triton.jit
def softmax(x, out, width, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    at = tl.program_id(0) * width + columns
    row = tl.load(x + at, columns < width, float("-inf"))
    weights = tl.exp(row - tl.max(row))
    tl.store(out + at, weights / tl.sum(weights), columns < width)


ROWS, WIDTH = 4096, 1500
x = integers(1, -32, 32, ROWS, WIDTH) / 8
out = torch.empty(ROWS, WIDTH, device="cuda")
softmax[(ROWS,)](x.cuda(), out, WIDTH, 2048, num_warps=4)
report_close("softmax", out, x.double().softmax(1), 1e-5)
