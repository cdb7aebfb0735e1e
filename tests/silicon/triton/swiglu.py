"""A fused element-wise gate in bf16: silu(gate) * up."""
import torch
import triton
import triton.language as tl
from common import integers, report_close


@triton.jit
def swiglu(gate, up, out, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    g = tl.load(gate + at, at < count).to(tl.float32)
    u = tl.load(up + at, at < count).to(tl.float32)
    tl.store(out + at, (g * tl.sigmoid(g) * u).to(tl.bfloat16), at < count)


COUNT = 512 * 11008
gate, up = integers(1, -32, 32, COUNT) / 8, integers(2, -32, 32, COUNT) / 8
out = torch.empty(COUNT, dtype=torch.bfloat16, device="cuda")
swiglu[(triton.cdiv(COUNT, 1024),)](gate.bfloat16().cuda(), up.bfloat16().cuda(), out, COUNT, 1024, num_warps=4)
report_close("swiglu", out, gate.double() * gate.double().sigmoid() * up, 4e-3)
