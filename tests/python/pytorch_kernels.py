"""PyTorch's own kernels against its CPU's results. Arguments choose the cases whose names contain them."""

import sys

import torch
import torch.nn.functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

torch.manual_seed(0)
torch.backends.cudnn.enabled = False
X, Y = torch.randn(2, 48, 200)
IMAGES, HEADS = torch.randn(2, 4, 12, 12), torch.randn(3, 1, 2, 96, 64)
WHOLE, PLACES = torch.randint(-50, 50, (48, 200)), torch.randint(0, 48, (70,))
UNARY = """abs acos acosh asinh atan ceil cos cosh digamma erf erfc erfinv exp exp2 expm1 frac i0 lgamma log log1p log2
    reciprocal round rsqrt sigmoid sign sin sinc sqrt tan tanh"""
ACTIVATIONS = "elu gelu hardswish leaky_relu logsigmoid mish relu selu silu softplus"
BINARY = "add atan2 copysign div floor_divide fmod hypot logaddexp maximum mul nextafter pow remainder xlogy"
OF_WHOLES = "bitwise_and bitwise_xor floor_divide gcd mul remainder"
REDUCTIONS = "amax argmax argmin cummax cumprod cumsum logcumsumexp logsumexp mean median mode prod std sum var"


def with_gradients(function):
    def both(*inputs):
        inputs = [each.detach().requires_grad_() for each in inputs]
        output = function(*inputs)
        pull = torch.arange(output.numel(), device=output.device).view(output.shape) % 7 / 4 - 0.5
        return output, *torch.autograd.grad(output, inputs, pull.to(output.dtype))

    return both


def attention(backend, **options):
    def run(heads):
        with sdpa_kernel(backend if heads.is_cuda else SDPBackend.MATH):
            return F.scaled_dot_product_attention(*heads, **options)

    return with_gradients(run)


def optimiser_step(x, y, **options):
    weights = [x.clone().requires_grad_(), y.clone().requires_grad_()]
    optimiser = torch.optim.AdamW(weights, lr=0.1, **options)
    for _ in range(2):
        weights[0].grad, weights[1].grad = y.clone(), x.clone()
        torch.nn.utils.clip_grad_norm_(weights, 1.0)
        optimiser.step()
    return weights


def replayed(x):
    if not x.is_cuda:
        return x * 8
    x, graph = x.clone(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        x *= 2
    for _ in range(3):
        graph.replay()
    return x


def spread(draw):
    """What random numbers have in common on any device."""
    return lambda x: (torch.stack(torch.std_mean(draw(x.new_ones(40_000)).float())) * 4).round()


def cases():
    for name in UNARY.split():
        yield name, getattr(torch, name), X
    for name in ACTIVATIONS.split():
        yield name, with_gradients(getattr(F, name)), X
    for name in BINARY.split():
        yield name, getattr(torch, name), X, Y
    for name in OF_WHOLES.split():
        yield f"{name} of integers", getattr(torch, name), WHOLE, WHOLE.flip(0) | 1
    for name in REDUCTIONS.split():
        for axis in (0, 1):
            yield f"{name} along {axis}", lambda x, name=name, axis=axis: getattr(torch, name)(x, axis), X
    for kind in (torch.float16, torch.bfloat16, torch.float64):
        x, y = X.to(kind), Y.to(kind)
        yield f"arithmetic of {kind}", lambda x, y: (x * y + 1, x / y, x.exp(), x.tanh(), x.sum(1), x.t().contiguous()), x, y
        yield f"softmax of {kind}", with_gradients(lambda x: x.softmax(1) + x.log_softmax(0)), x
        yield f"layer_norm of {kind}", with_gradients(lambda x, y: F.layer_norm(x, (200,), y[0], y[1])), x, y
        yield f"sort of {kind}", lambda x: x.sort(dim=1, stable=True).values, x
    for kind in (torch.int8, torch.uint8, torch.int16, torch.bool, torch.complex64, torch.float8_e4m3fn, torch.float8_e5m2):
        yield f"conversion to {kind}", lambda x, kind=kind: x.abs().to(kind).to(torch.complex64), X * 20
    yield "complex arithmetic", lambda z: (z * z.conj(), z.abs(), z.exp(), z / (z + 3)), torch.complex(X, Y)
    yield "whole reductions", lambda x: (x.sum(), x.norm(), x.max(), (x > 0).all(), x.aminmax()), torch.randn(300_000)
    yield "long sort", lambda x: (x.flatten().sort(stable=True), x.flatten().cumsum(0), x.unique(return_counts=True)), WHOLE
    yield "selection", lambda x: (x.topk(5), x.flatten().topk(9), x.kthvalue(7), x.argsort(1), x.quantile(0.3)), X
    yield "searching", lambda x, y: (x.nonzero(), x[x > 1], torch.searchsorted(x.sort().values, y)), X.relu(), Y
    yield "counting", lambda x: ((x + 50).flatten().bincount(), x.float().histc(20, -50, 50)), WHOLE
    yield "indexing", lambda x, at: (x[at], x.index_select(1, at), x.gather(0, at.view(7, 10)), x.take(at)), X, PLACES
    yield "scattering", lambda x, at: (x.index_add(0, at, x[at]), x.index_put((at,), x[at], accumulate=True)), X, PLACES
    yield "scatter_reduce", lambda x, at: x.scatter_reduce(0, at.view(7, 10), x, "amax"), X, PLACES
    yield "embedding", lambda x, at: with_gradients(lambda x: F.embedding(at, x))(x), X, PLACES
    yield "embedding_bag", lambda x, at: with_gradients(lambda x: F.embedding_bag(at.view(7, 10), x))(x), X, PLACES
    yield "cross_entropy", lambda x, at: with_gradients(lambda x: F.cross_entropy(x, at[:48]))(x), X, PLACES
    yield "shapes", lambda x, y: (torch.cat([x, y], 1), x.roll(3, 1), x.flip(0), x.triu(), x.where(y > 0, y)), X, Y
    yield "rms_norm", with_gradients(lambda x, y: F.rms_norm(x, (200,), y[0])), X, Y
    yield "batch_norm", with_gradients(lambda x: F.batch_norm(x, None, None, training=True)), IMAGES
    yield "group_norm", with_gradients(lambda x: F.group_norm(x, 2)), IMAGES
    yield "pooling", with_gradients(lambda x: F.max_pool2d(x, 2) + F.avg_pool2d(x, 2) + F.adaptive_avg_pool2d(x, 6)), IMAGES
    yield "resampling", with_gradients(lambda x: F.interpolate(F.pad(x, (1, 1, 1, 1), "reflect"), 20, mode="bicubic")), IMAGES
    yield "depthwise convolution", with_gradients(lambda x: F.conv2d(x, x[0, :, None, :3, :3], groups=4)), IMAGES
    yield "flash attention", attention(SDPBackend.FLASH_ATTENTION, is_causal=True), HEADS.half()
    yield "flash attention of bfloat16", attention(SDPBackend.FLASH_ATTENTION), HEADS.bfloat16()
    yield "efficient attention", attention(SDPBackend.EFFICIENT_ATTENTION), HEADS
    yield "efficient attention of float16", attention(SDPBackend.EFFICIENT_ATTENTION, is_causal=True), HEADS.half()
    yield "foreach optimiser", lambda x, y: optimiser_step(x, y, foreach=True), X, Y
    yield "fused optimiser", lambda x, y: optimiser_step(x, y, fused=True), X, Y
    yield "normal numbers", spread(torch.randn_like), X
    yield "dropout", spread(F.dropout), X
    yield "poisson numbers", spread(torch.poisson), X
    yield "permutation", lambda x: torch.randperm(5000, device=x.device).sort().values, X
    yield "graph", replayed, X
    yield "compiled", lambda x, y: torch.compile(lambda: F.gelu(x * y).softmax(1).cumsum(1), disable=not x.is_cuda)(), X, Y


def flattened(result):
    return [result] if isinstance(result, torch.Tensor) else [each for part in result for each in flattened(part)]


failed = []
for name, function, *inputs in cases():
    if sys.argv[1:] and not any(wanted in name for wanted in sys.argv[1:]):
        continue
    bound = {torch.float16: 1e-2, torch.bfloat16: 8e-2}.get(inputs[0].dtype, 2e-4)
    try:
        got = [each.cpu() for each in flattened(function(*(each.cuda() for each in inputs)))]
        torch.testing.assert_close(got, flattened(function(*inputs)), rtol=bound, atol=bound, equal_nan=True)
    except (AssertionError, RuntimeError) as error:
        failed.append(name)
        print(f"{name}: {error}", flush=True)
sys.exit(f"failed: {failed}" if failed else print("ok"))
