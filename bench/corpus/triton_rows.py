"""Triton kernels without matrix instructions: maps, reductions, scans and atomics."""

import math
from collections.abc import Iterator

import numpy as np
import triton
import triton.language as tl
from triton.language import constexpr, tensor

from common import Array, from_bf16, to_bf16
from triton_case import Case, normal, random


@triton.jit
def vector_add(left: tensor, right: tensor, total: tensor, count: tensor, SPAN: constexpr) -> None:
    at = SPAN * tl.program_id(0) + tl.arange(0, SPAN)
    live = at < count
    tl.store(total + at, tl.load(left + at, live) + tl.load(right + at, live), live)


def vector_add_case() -> Case:
    left, right = normal(random("vector_add"), np.float32, 2, 4000)
    inputs = {"left": left, "right": right, "count": 4000, "SPAN": 1024}
    return Case("vector_add", vector_add, (4,), inputs, {"total": left + right}, 0)


@triton.jit
def gated_gelu(gate: tensor, up: tensor, result: tensor, count: tensor, SPAN: constexpr) -> None:
    at = SPAN * tl.program_id(0) + tl.arange(0, SPAN)
    live = at < count
    g = tl.load(gate + at, live).to(tl.float32)
    below = 0.5 + 0.5 * tl.erf(g * 0.7071067811865476)
    tl.store(result + at, g * below * tl.load(up + at, live).to(tl.float32), live)


def gated_gelu_case() -> Case:
    gate, up = to_bf16(normal(random("gated_gelu"), np.float32, 2, 4000))
    g = from_bf16(gate).astype(np.float64)
    result = g * (0.5 + 0.5 * np.vectorize(math.erf)(g / math.sqrt(2))) * from_bf16(up)
    inputs = {"gate": gate, "up": up, "count": 4000, "SPAN": 1024}
    return Case("gated_gelu_bf16", gated_gelu, (4,), inputs, {"result": to_bf16(result)}, 1e-2)


@triton.jit
def softmax(scores: tensor, shares: tensor, width: tensor, SPAN: constexpr) -> None:
    column = tl.arange(0, SPAN)
    at = width * tl.program_id(0) + column
    row = tl.load(scores + at, column < width, other=float("-inf"))
    weight = tl.exp(row - tl.max(row, 0))
    tl.store(shares + at, weight / tl.sum(weight, 0), column < width)


def softmax_of(scores: Array) -> Array:
    weight = np.exp(scores.astype(np.float64) - scores.max(-1, keepdims=True))
    return np.asarray(weight / weight.sum(-1, keepdims=True))


def softmax_case() -> Case:
    scores = 3 * normal(random("softmax"), np.float32, 8, 901)
    inputs = {"scores": scores, "width": 901, "SPAN": 1024}
    outputs = {"shares": softmax_of(scores).astype(np.float32)}
    return Case("softmax", softmax, (8,), inputs, outputs, 1e-6, buffer_instructions=False)


@triton.jit
def layernorm(
    source: tensor, gain: tensor, bias: tensor, result: tensor, moments: tensor,
    width: tensor, epsilon: tensor, SPAN: constexpr,
) -> None:  # fmt: skip
    row = tl.program_id(0)
    column = tl.arange(0, SPAN)
    live = column < width
    x = tl.load(source + row * width + column, live, other=0).to(tl.float32)
    mean = tl.sum(x, 0) / width
    centred = tl.where(live, x - mean, 0.0)
    spread = tl.sqrt(tl.sum(centred * centred, 0) / width + epsilon)
    y = centred / spread * tl.load(gain + column, live) + tl.load(bias + column, live)
    tl.store(result + row * width + column, y, live)
    tl.store(moments + 2 * row, mean)
    tl.store(moments + 2 * row + 1, spread)


def layernorm_case() -> Case:
    rng = random("layernorm")
    source = normal(rng, np.float16, 8, 1536) + np.float16(0.5)
    gain, bias = normal(rng, np.float16, 2, 1536)
    x = source.astype(np.float64)
    mean, spread = x.mean(1, keepdims=True), np.sqrt(x.var(1, keepdims=True) + 1e-5)
    inputs = {"source": source, "gain": gain, "bias": bias, "width": 1536}
    inputs |= {"epsilon": 1e-5, "SPAN": 2048}
    outputs = {
        "result": ((x - mean) / spread * gain + bias).astype(np.float16),
        "moments": np.hstack([mean, spread]).astype(np.float32),
    }
    return Case("layernorm", layernorm, (8,), inputs, outputs, 2e-3)


@triton.jit
def cross_entropy(
    logits: tensor, labels: tensor, losses: tensor, gradient: tensor,
    classes: tensor, SPAN: constexpr,
) -> None:  # fmt: skip
    """The loss of each row and its gradient. A negative label marks a row to skip."""
    row = tl.program_id(0).to(tl.int64)
    label = tl.load(labels + row)
    if label < 0:
        tl.store(losses + row, 0.0)
        return
    logits += row * classes
    peak = float("-inf")
    mass = 0.0
    for first in range(0, classes, SPAN):
        at = first + tl.arange(0, SPAN)
        x = tl.load(logits + at, at < classes, other=float("-inf")).to(tl.float32)
        higher = tl.maximum(peak, tl.max(x, 0))
        mass = mass * tl.exp(peak - higher) + tl.sum(tl.exp(x - higher), 0)
        peak = higher
    log_mass = peak + tl.log(mass)
    tl.store(losses + row, log_mass - tl.load(logits + label).to(tl.float32))
    for first in range(0, classes, SPAN):
        at = first + tl.arange(0, SPAN)
        share = tl.exp(tl.load(logits + at, at < classes).to(tl.float32) - log_mass)
        tl.store(gradient + row * classes + at, share - (at == label).to(tl.float32), at < classes)


def cross_entropy_case() -> Case:
    rng = random("cross_entropy")
    logits = 2 * normal(rng, np.float16, 6, 2512)
    labels = rng.integers(0, 2512, 6)
    labels[2] = -100
    shares, chosen = softmax_of(logits), np.arange(2512) == labels[:, None]
    losses = -(np.log(shares) * chosen).sum(1)
    gradient = (shares - chosen) * (labels >= 0)[:, None]
    inputs: dict[str, Array | int] = {"logits": logits, "labels": labels}
    inputs["gradient"] = np.zeros((6, 2512), np.float32)
    inputs |= {"classes": 2512, "SPAN": 1024}
    outputs = {"losses": losses.astype(np.float32), "gradient": gradient.astype(np.float32)}
    return Case("cross_entropy", cross_entropy, (6,), inputs, outputs, 1e-5)


@triton.jit
def dropout(
    source: tensor, result: tensor, count: tensor, rate: tensor, seed: tensor, SPAN: constexpr
) -> None:
    at = SPAN * tl.program_id(0) + tl.arange(0, SPAN)
    boosted = tl.load(source + at, at < count) / (1 - rate)
    tl.store(result + at, tl.where(tl.rand(seed, at) < rate, 0.0, boosted), at < count)


def philox(seed: int, count: int) -> Array:
    """The first word of Philox-4x32-10 for the counters 0 to count - 1."""
    word = 2**32
    a: Array = np.arange(count, dtype=np.uint64)
    b = c = d = np.zeros_like(a)
    for step in range(10):
        low_key = (seed + step * 0x9E3779B9) % word
        high_key = (seed // word + step * 0xBB67AE85) % word
        p, q = a * 0xD2511F53, c * 0xCD9E8D57
        a, b, c, d = (q // word) ^ b ^ low_key, q % word, (p // word) ^ d ^ high_key, p % word
    return a.astype(np.uint32)


def dropout_case() -> Case:
    source, seed = normal(random("dropout"), np.float32, 4000), 81985529216486895
    bits = philox(seed, 4000).view(np.int32)
    uniform = np.where(bits < 0, ~bits, bits) / 2**31
    inputs = {"source": source, "count": 4000, "rate": 0.25, "seed": seed, "SPAN": 1024}
    outputs = {"result": np.where(uniform < 0.25, 0, source / np.float32(0.75))}
    return Case("dropout", dropout, (4,), inputs, outputs, 1e-6)


@triton.jit
def cumsum(source: tensor, result: tensor, width: tensor, SPAN: constexpr) -> None:
    start = width * tl.program_id(0)
    carried = 0.0
    for first in range(0, width, SPAN):
        column = first + tl.arange(0, SPAN)
        x = tl.load(source + start + column, column < width, other=0.0)
        tl.store(result + start + column, carried + tl.cumsum(x, 0), column < width)
        carried += tl.sum(x, 0)


def cumsum_case() -> Case:
    source = normal(random("cumsum"), np.float32, 4, 2400)
    inputs = {"source": source, "width": 2400, "SPAN": 1024}
    outputs = {"result": source.cumsum(1, dtype=np.float64).astype(np.float32)}
    return Case("cumsum", cumsum, (4,), inputs, outputs, 1e-4)


@triton.jit
def histogram(
    samples: tensor, counts: tensor, largest: tensor, count: tensor, bins: tensor, SPAN: constexpr
) -> None:
    at = SPAN * tl.program_id(0) + tl.arange(0, SPAN)
    sample = tl.load(samples + at, at < count, other=0)
    tl.atomic_add(counts + sample % bins, 1, at < count, sem="relaxed")
    tl.atomic_max(largest, tl.max(sample, 0))


def histogram_case() -> Case:
    samples = random("histogram").integers(0, 10**6, 3001, dtype=np.int32)
    inputs: dict[str, Array | int] = {"samples": samples, "counts": np.zeros(37, np.int32)}
    inputs |= {"largest": np.zeros(1, np.int32), "count": 3001, "bins": 37, "SPAN": 512}
    outputs = {
        "counts": np.bincount(samples % 37, minlength=37).astype(np.int32),
        "largest": samples.max(keepdims=True),
    }
    return Case("histogram", histogram, (6,), inputs, outputs, 0, buffer_instructions=False)


@triton.jit
def sort_rows(source: tensor, result: tensor, WIDTH: constexpr) -> None:
    at = WIDTH * tl.program_id(0) + tl.arange(0, WIDTH)
    tl.store(result + at, tl.sort(tl.load(source + at)))


def sort_case() -> Case:
    source = normal(random("sort"), np.float32, 4, 512)
    inputs = {"source": source, "WIDTH": 512}
    return Case("sort", sort_rows, (4,), inputs, {"result": np.sort(source)}, 0)


@triton.jit
def transpose(
    source: tensor, result: tensor, height: tensor, width: tensor, SIDE: constexpr
) -> None:
    row = (SIDE * tl.program_id(0) + tl.arange(0, SIDE))[:, None]
    column = (SIDE * tl.program_id(1) + tl.arange(0, SIDE))[None, :]
    live = (row < height) & (column < width)
    tl.store(result + column * height + row, tl.load(source + row * width + column, live), live)


def transpose_case() -> Case:
    source = normal(random("transpose"), np.float16, 112, 160)
    inputs = {"source": source, "height": 112, "width": 160, "SIDE": 64}
    return Case("transpose", transpose, (2, 3), inputs, {"result": source.T}, 0)


def cases() -> Iterator[Case]:
    yield from (vector_add_case(), gated_gelu_case(), softmax_case(), layernorm_case())
    yield from (cross_entropy_case(), dropout_case(), cumsum_case(), histogram_case())
    yield from (sort_case(), transpose_case())
