"""A call that needs cuBLAS or cuDNN fails, and the script can go on."""

import torch
from torch import nn

x = torch.ones(1, 4, 8, 8).cuda()
for layer in nn.Linear(8, 8), nn.Conv2d(4, 4, 3):
    try:
        layer.cuda()(x)
    except RuntimeError:
        continue
    raise SystemExit(f"{layer} was not refused")
assert float(x.sum()) == 256
print("ok")
