"""Triton's `do_bench` and its autotuner, which see simulated time."""

import torch
import triton
import triton.language as tl

COUNT = 1 << 18


@triton.jit
def add(x, y, out, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at) + tl.load(y + at))


def grid(given):
    return (COUNT // given["BLOCK"],)


x, y, out = torch.rand(3, COUNT).cuda()
milliseconds = triton.testing.do_bench(lambda: add[grid](x, y, out, BLOCK=1024))
assert 0.002 < milliseconds < 0.02, milliseconds

# The first has too many blocks to start, and the last too few to fill the card.
configurations = [triton.Config({"BLOCK": block}, num_warps=warps) for block, warps in [(32, 1), (1024, 4), (16384, 2)]]
tuned = triton.autotune(configurations, key=[])(add)
tuned[grid](x, y, out)
assert tuned.best_config is configurations[1], tuned.configs_timings
assert torch.equal(out.cpu(), x.cpu() + y.cpu())
print("ok")
