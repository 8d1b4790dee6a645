"""More layers of neural networks, to check figures on kernels outside the main corpus."""

from collections.abc import Iterator

import numpy as np
import triton
import triton.language as tl
from triton.language import constexpr, tensor

from common import Array
from triton_case import Case, normal, random
from triton_rows import softmax_of


@triton.jit
def rms_norm(
    source: tensor, gain: tensor, result: tensor, width: tensor, SPAN: constexpr
) -> None:  # fmt: skip
    start = width * tl.program_id(0)
    squares = tl.zeros((SPAN,), tl.float32)
    for first in range(0, width, SPAN):
        column = first + tl.arange(0, SPAN)
        x = tl.load(source + start + column, column < width, other=0.0).to(tl.float32)
        squares += x * x
    scale = 1 / tl.sqrt(tl.sum(squares, 0) / width + 1e-6)
    for first in range(0, width, SPAN):
        column = first + tl.arange(0, SPAN)
        live = column < width
        x = tl.load(source + start + column, live).to(tl.float32)
        tl.store(result + start + column, x * scale * tl.load(gain + column, live), live)


def rms_norm_case() -> Case:
    rows = normal(random("rms_norm"), np.float16, 5, 3008)
    x = rows[1:].astype(np.float64)
    result = x / np.sqrt((x * x).mean(1, keepdims=True) + 1e-6) * rows[0]
    inputs = {"source": rows[1:], "gain": rows[0], "width": 3008, "SPAN": 1024}
    return Case("rms_norm", rms_norm, (4,), inputs, {"result": result.astype(np.float16)}, 1e-2)


@triton.jit
def rotary(
    source: tensor, cosines: tensor, sines: tensor, result: tensor, heads: tensor,
    HEADS: constexpr, HALF: constexpr,
) -> None:  # fmt: skip
    token, head, index = tl.program_id(0), tl.arange(0, HEADS)[:, None], tl.arange(0, HALF)[None, :]
    at = (token * heads + head) * 2 * HALF + index
    cos, sin = tl.load(cosines + token * HALF + index), tl.load(sines + token * HALF + index)
    x, y = tl.load(source + at, head < heads), tl.load(source + at + HALF, head < heads)
    tl.store(result + at, x * cos - y * sin, head < heads)
    tl.store(result + at + HALF, y * cos + x * sin, head < heads)


def rotary_case() -> Case:
    rng = random("rotary")
    source, (cos, sin) = normal(rng, np.float16, 8, 28, 2, 64), normal(rng, np.float32, 2, 8, 1, 64)
    x, y = source[:, :, 0], source[:, :, 1]
    result = np.stack([x * cos - y * sin, y * cos + x * sin], 2).astype(np.float16)
    inputs = {"source": source, "cosines": cos, "sines": sin, "heads": 28, "HEADS": 32, "HALF": 64}
    return Case("rotary", rotary, (8,), inputs, {"result": result}, 1e-2, buffer_instructions=False)


@triton.jit
def embedding_bag(
    table: tensor, ids: tensor, result: tensor, bag: tensor, width: tensor, SPAN: constexpr
) -> None:
    column = tl.arange(0, SPAN)
    total = tl.zeros((SPAN,), tl.float32)
    for index in range(bag):
        row = tl.load(ids + tl.program_id(0) * bag + index)
        total += tl.load(table + row * width + column, (column < width) & (row >= 0), other=0.0)
    tl.store(result + tl.program_id(0) * width + column, total, column < width)


def embedding_bag_case() -> Case:
    rng = random("embedding_bag")
    table, ids = normal(rng, np.float32, 100, 480), rng.integers(-1, 100, (8, 13), np.int64)
    result = (table[ids] * (ids >= 0)[..., None]).sum(1)
    inputs = {"table": table, "ids": ids, "bag": 13, "width": 480, "SPAN": 512}
    return Case("embedding_bag", embedding_bag, (8,), inputs, {"result": result}, 1e-4)


@triton.jit
def convolution(
    image: tensor, weights: tensor, result: tensor, side: tensor, channels: tensor,
    TP: constexpr, TC: constexpr, FILTERS: constexpr,
) -> None:  # fmt: skip
    pixel = TP * tl.program_id(0) + tl.arange(0, TP)
    filters = tl.arange(0, FILTERS)[None, :]
    total = tl.zeros((TP, FILTERS), tl.float32)
    blocks = tl.cdiv(channels, TC)
    for step in range(9 * blocks):
        tap, channel = step // blocks, step % blocks * TC + tl.arange(0, TC)
        y, x = pixel // side + tap // 3 - 1, pixel % side + tap % 3 - 1
        inside = (y >= 0) & (y < side) & (x >= 0) & (x < side)
        at = ((y * side + x) * channels)[:, None] + channel[None, :]
        patch = tl.load(image + at, inside[:, None], other=0.0)
        rows = (tap * channels + channel)[:, None]
        total = tl.dot(patch, tl.load(weights + rows * FILTERS + filters), total)
    live = pixel[:, None] < side * side
    tl.store(result + pixel[:, None] * FILTERS + filters, tl.maximum(total, 0.0), live)


def convolution_case() -> Case:
    rng = random("convolution")
    image, weights = normal(rng, np.float16, 14, 14, 64), normal(rng, np.float16, 3, 3, 64, 64)
    padded = np.pad(image.astype(np.float64), ((1, 1), (1, 1), (0, 0)))
    total = sum(padded[y : y + 14, x : x + 14] @ weights[y, x] for y, x in np.ndindex(3, 3))
    sizes = {"side": 14, "channels": 64, "TP": 64, "TC": 32, "FILTERS": 64}
    outputs = {"result": np.maximum(total, 0).astype(np.float16)}
    inputs = {"image": image, "weights": weights} | sizes
    return Case("convolution", convolution, (4,), inputs, outputs, 1e-2)


@triton.jit
def grouped_matmul(
    a: tensor, b: tensor, bias: tensor, c: tensor, m: tensor, n: tensor, k: tensor,
    TM: constexpr, TN: constexpr, TK: constexpr, GROUP: constexpr,
) -> None:  # fmt: skip
    """Tiles are visited in groups of rows, and the operands' pointers step through the loop."""
    tile, in_group = tl.program_id(0), GROUP * tl.cdiv(n, TN)
    first = tile // in_group * GROUP
    size = min(tl.cdiv(m, TM) - first, GROUP)
    row = (first + tile % in_group % size) * TM + tl.arange(0, TM)[:, None]
    column = tile % in_group // size * TN + tl.arange(0, TN)[None, :]
    depth = tl.arange(0, TK)
    left, right = a + row % m * k + depth[None, :], b + depth[:, None] * n + column % n
    total = tl.zeros((TM, TN), tl.float32)
    for block in range(tl.cdiv(k, TK)):
        rest = k - block * TK
        x = tl.load(left, depth[None, :] < rest, other=0.0)
        total = tl.dot(x, tl.load(right, depth[:, None] < rest, other=0.0), total)
        left, right = left + TK, right + TK * n
    total += tl.load(bias + column % n)
    total = tl.where(total >= 0, total, 0.01 * total)
    tl.store(c + row * n + column, total, (row < m) & (column < n))


def grouped_matmul_case(name: str, tile: tuple[int, int, int], buffers: bool) -> Case:
    rng, (m, n, k) = random(name), (144, 128, 208)
    a, b = normal(rng, np.float16, m, k), normal(rng, np.float16, k, n)
    bias = normal(rng, np.float32, n)
    total = a.astype(np.float64) @ b + bias
    sizes = dict(zip(("TM", "TN", "TK"), tile, strict=True)) | {"m": m, "n": n, "k": k, "GROUP": 2}
    groups = (triton.cdiv(m, tile[0]) * triton.cdiv(n, tile[1]),)
    inputs = {"a": a, "b": b, "bias": bias} | sizes
    outputs = {"c": np.where(total >= 0, total, 0.01 * total).astype(np.float16)}
    return Case(name, grouped_matmul, groups, inputs, outputs, 1e-2, buffer_instructions=buffers)


@triton.jit
def quantize(
    source: tensor, levels: tensor, scales: tensor, ROWS: constexpr, GROUP: constexpr
) -> None:
    row = ROWS * tl.program_id(0) + tl.arange(0, ROWS)
    at = row[:, None] * GROUP + tl.arange(0, GROUP)[None, :]
    x = tl.load(source + at).to(tl.float32)
    scale = tl.max(tl.abs(x), 1) / 127
    tl.store(levels + at, tl.floor(x / scale[:, None] + 0.5).to(tl.int8))
    tl.store(scales + row, scale)


def quantize_case() -> Case:
    levels = random("quantize").integers(-127, 128, (128, 128)).astype(np.int8)
    levels[:, 5] = 127
    inputs = {"source": (levels / 4).astype(np.float16), "ROWS": 16, "GROUP": 128}
    outputs: dict[str, Array] = {"levels": levels, "scales": np.full(128, 0.25, np.float32)}
    return Case("quantize", quantize, (8,), inputs, outputs, 1e-6)


@triton.jit
def best_experts(
    scores: tensor, chosen: tensor, ROWS: constexpr, EXPERTS: constexpr, BEST: constexpr
) -> None:
    row, expert = ROWS * tl.program_id(0) + tl.arange(0, ROWS), tl.arange(0, EXPERTS)[None, :]
    x = tl.load(scores + row[:, None] * EXPERTS + expert)
    for rank in range(BEST):
        best = tl.argmax(x, 1)
        tl.store(chosen + row * BEST + rank, best)
        x = tl.where(expert == best[:, None], float("-inf"), x)


def best_experts_case() -> Case:
    scores = normal(random("best_experts"), np.float32, 128, 64)
    chosen = np.argsort(-scores, 1)[:, :6].astype(np.int32)
    inputs = {"scores": scores, "ROWS": 16, "EXPERTS": 64, "BEST": 6}
    return Case("best_experts", best_experts, (8,), inputs, {"chosen": chosen}, 0)


@triton.jit
def paged_decode(
    queries: tensor, keys: tensor, values: tensor, pages: tensor, result: tensor, length: tensor,
    PAGE: constexpr, D: constexpr,
) -> None:  # fmt: skip
    index, slot = tl.arange(0, D), tl.arange(0, PAGE)
    query = tl.load(queries + D * tl.program_id(0) + index).to(tl.float32)
    greatest, mass, total = float("-inf"), 0.0, tl.zeros((D,), tl.float32)
    for first in range(0, length, PAGE):
        at = (tl.load(pages + first // PAGE) * PAGE + slot)[:, None] * D + index[None, :]
        live = first + slot < length
        key = tl.load(keys + at, live[:, None], other=0.0)
        score = tl.where(live, tl.sum(key * query[None, :], 1), float("-inf"))
        raised = tl.maximum(greatest, tl.max(score, 0))
        decay, weight = tl.exp(greatest - raised), tl.exp(score - raised)
        value = tl.load(values + at, live[:, None], other=0.0)
        total = total * decay + tl.sum(weight[:, None] * value, 0)
        greatest, mass = raised, mass * decay + tl.sum(weight, 0)
    tl.store(result + D * tl.program_id(0) + index, total / mass)


def paged_decode_case() -> Case:
    rng = random("paged_decode")
    queries = normal(rng, np.float16, 4, 128) / 8
    (keys, values), pages = normal(rng, np.float16, 2, 8, 32, 128), rng.permutation(8)
    key, value = (it[pages].reshape(-1, 128)[:230].astype(np.float64) for it in (keys, values))
    result = (softmax_of(queries @ key.T) @ value).astype(np.float32)
    inputs = {"queries": queries, "keys": keys, "values": values, "pages": pages.astype(np.int32)}
    sizes = {"length": 230, "PAGE": 32, "D": 128}
    return Case("paged_decode", paged_decode, (4,), inputs | sizes, {"result": result}, 1e-4)


@triton.jit
def adam(
    weights: tensor, gradients: tensor, means: tensor, squares: tensor, rate: tensor,
    count: tensor, SPAN: constexpr,
) -> None:  # fmt: skip
    at = SPAN * tl.program_id(0) + tl.arange(0, SPAN)
    live = at < count
    gradient = tl.load(gradients + at, live)
    mean = 0.9 * tl.load(means + at, live) + 0.1 * gradient
    square = 0.99 * tl.load(squares + at, live) + 0.01 * gradient * gradient
    step = rate * mean / (tl.sqrt(square) + 1e-8)
    tl.store(weights + at, tl.load(weights + at, live) - step, live)
    tl.store(means + at, mean, live)
    tl.store(squares + at, square, live)


def adam_case() -> Case:
    weights, gradients, means, roots = normal(random("adam"), np.float32, 4, 4001)
    mean, square = 0.9 * means + 0.1 * gradients, 0.99 * roots**2 + 0.01 * gradients**2
    inputs = {"weights": weights, "gradients": gradients, "means": means, "squares": roots**2}
    stepped = weights - 0.5 * mean / (np.sqrt(square) + 1e-8)
    outputs = {"weights": stepped, "means": mean, "squares": square}
    sizes = {"rate": 0.5, "count": 4001, "SPAN": 1024}
    return Case("adam", adam, (4,), inputs | sizes, outputs, 1e-4, buffer_instructions=False)


@triton.jit
def max_pool(source: tensor, result: tensor, side: tensor, count: tensor, SPAN: constexpr) -> None:
    at = SPAN * tl.program_id(0) + tl.arange(0, SPAN)
    half = side // 2
    plane, row, column = at // (half * half), at // half % half, at % half
    best = tl.full((SPAN,), float("-inf"), tl.float32)
    for tap in tl.static_range(9):
        y, x = 2 * row + tap // 3 - 1, 2 * column + tap % 3 - 1
        inside = (at < count) & (y >= 0) & (y < side) & (x >= 0) & (x < side)
        found = tl.load(source + (plane * side + y) * side + x, inside, other=float("-inf"))
        best = tl.maximum(best, found)
    tl.store(result + at, best, at < count)


def max_pool_case() -> Case:
    source = normal(random("max_pool"), np.float32, 9, 30, 30)
    padded = np.pad(source, ((0, 0), (1, 1), (1, 1)), constant_values=-np.inf)
    result = np.max([padded[:, y : y + 30 : 2, x : x + 30 : 2] for y, x in np.ndindex(3, 3)], 0)
    inputs = {"source": source, "side": 30, "count": result.size, "SPAN": 512}
    return Case("max_pool", max_pool, (4,), inputs, {"result": result}, 0)


@triton.jit
def chain(a: tensor, x: tensor, b: tensor, y: tensor) -> tuple[tensor, tensor]:
    return a * b, x * b + y


@triton.jit
def recurrence(
    gates: tensor, source: tensor, result: tensor, ROWS: constexpr, STEPS: constexpr
) -> None:
    row = ROWS * tl.program_id(0) + tl.arange(0, ROWS)[:, None]
    at = row * STEPS + tl.arange(0, STEPS)[None, :]
    _, state = tl.associative_scan(
        (tl.sigmoid(tl.load(gates + at)), tl.load(source + at)), 1, chain
    )
    tl.store(result + at, state)


def recurrence_case() -> Case:
    gates, source = normal(random("recurrence"), np.float32, 2, 32, 512)
    result = source.copy()
    for step in range(1, 512):
        result[:, step] += result[:, step - 1] / (1 + np.exp(-gates[:, step]))
    inputs = {"gates": gates, "source": source, "ROWS": 4, "STEPS": 512}
    return Case("recurrence", recurrence, (8,), inputs, {"result": result}, 1e-4)


@triton.jit
def column_sums(
    source: tensor, result: tensor, height: tensor, width: tensor, TM: constexpr, TN: constexpr
) -> None:
    column = TN * tl.program_id(0) + tl.arange(0, TN)
    total = tl.zeros((TM, TN), tl.float32)
    for first in range(0, height, TM):
        row = first + tl.arange(0, TM)[:, None]
        live = (row < height) & (column[None, :] < width)
        total += tl.load(source + row * width + column[None, :], live, other=0.0)
    tl.store(result + column, tl.sum(total, 0), column < width)


def column_sums_case() -> Case:
    source = normal(random("column_sums"), np.float32, 150, 400)
    inputs = {"source": source, "height": 150, "width": 400, "TM": 32, "TN": 128}
    outputs = {"result": source.sum(0)}
    return Case("column_sums", column_sums, (4,), inputs, outputs, 1e-4, buffer_instructions=False)


def cases() -> Iterator[Case]:
    yield from (rms_norm_case(), rotary_case(), embedding_bag_case(), convolution_case())
    yield grouped_matmul_case("grouped_matmul", (64, 64, 32), buffers=True)
    yield grouped_matmul_case("grouped_matmul_pointers", (128, 64, 32), buffers=False)
    yield from (quantize_case(), best_experts_case(), paged_decode_case(), adam_case())
    yield from (max_pool_case(), recurrence_case(), column_sums_case())
