"""One transformer block, forward and backward, on the simulated card and on the CPU.

With `--tune`, the compiler times some twenty kernels for each matrix product, which takes minutes the first time.
"""

import copy
import sys

import torch
import torch.nn.functional as F
from torch import nn

BATCH, LENGTH, WIDTH, HEADS = 2, 128, 128, 2

# cuBLAS and cuDNN are closed, so matrix products are Triton's and attention is PyTorch's own.
TRITON_PRODUCTS = {"max_autotune_gemm": True, "max_autotune_gemm_backends": "TRITON", "shape_padding": False}
FIRST_CHOICES = {"test_configs.max_mm_configs": 1, "triton.autotune_pointwise": False, "deterministic": True}
torch.backends.cuda.enable_cudnn_sdp(False)


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.before_attention, self.before_mixing = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.project, self.merge = nn.Linear(WIDTH, 3 * WIDTH, bias=False), nn.Linear(WIDTH, WIDTH, bias=False)
        self.widen, self.narrow = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        heads = self.project(self.before_attention(x)).view(BATCH, LENGTH, 3, HEADS, -1)
        queries, keys, values = heads.permute(2, 0, 3, 1, 4)
        attended = F.scaled_dot_product_attention(queries, keys, values, is_causal=True)
        x = x + self.merge(attended.transpose(1, 2).flatten(2))
        return x + self.narrow(F.gelu(self.widen(self.before_mixing(x))))


def step(block: nn.Module, x: torch.Tensor, pull: torch.Tensor) -> list[torch.Tensor]:
    """The output, and the gradients of the input and of the weights."""
    x = x.clone().requires_grad_()
    y = block(x)
    y.backward(pull)
    return [y.detach(), *(each.grad for each in (x, *block.parameters()) if each.grad is not None)]


def main() -> None:
    torch.manual_seed(0)
    reference = Block().half().float()
    x, pull = torch.randn(2, BATCH, LENGTH, WIDTH).half()
    block = copy.deepcopy(reference).half().cuda()
    block.compile(options=TRITON_PRODUCTS | ({} if "--tune" in sys.argv else FIRST_CHOICES))
    pairs = zip(step(block, x.cuda(), pull.cuda()), step(reference, x.float(), pull.float()), strict=True)
    errors = [float((got.cpu().float() - expected).norm() / expected.norm()) for got, expected in pairs]
    print(f"{len(errors)} tensors differ from the CPU's by at most {max(errors):.2%}")
    if not all(error < 0.005 for error in errors):
        raise SystemExit("that is more than f16 explains")


if __name__ == "__main__":
    main()
