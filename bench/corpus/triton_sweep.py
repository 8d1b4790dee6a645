"""Matmul and attention in the tile configurations that an autotuner would try."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from triton_attention import forward_case
from triton_case import Case
from triton_matmul import float_case

# Rows, columns and depth of a tile; then waves.
MATMUL_TILES = [
    (16, 16, 64, 1), (16, 64, 128, 2), (16, 128, 64, 4), (32, 16, 32, 1), (32, 64, 64, 2),
    (32, 128, 32, 4), (32, 256, 32, 4), (64, 16, 64, 2), (64, 32, 128, 4), (64, 64, 16, 1),
    (64, 64, 32, 2), (64, 64, 64, 4), (64, 128, 32, 4), (64, 128, 64, 8), (64, 256, 32, 4),
    (64, 256, 16, 8), (128, 32, 32, 2), (128, 32, 64, 4), (128, 64, 32, 4), (128, 64, 64, 8),
    (128, 128, 16, 4), (128, 128, 32, 4), (128, 128, 32, 8), (128, 256, 16, 4), (128, 256, 32, 8),
    (256, 64, 32, 4), (256, 128, 16, 8), (256, 256, 16, 8),
    (256, 256, 16, 4), (256, 128, 32, 2),
]  # fmt: skip
# Head size, queries and keys in a tile; then waves.
ATTENTION_TILES = [
    (16, 64, 64, 2), (32, 32, 32, 2), (32, 64, 32, 4), (32, 128, 64, 4), (64, 16, 16, 1),
    (64, 32, 32, 2), (64, 64, 16, 4), (64, 64, 64, 4), (64, 128, 32, 4), (64, 128, 128, 8),
    (64, 256, 32, 8), (128, 32, 32, 2), (128, 64, 32, 4), (128, 128, 16, 8),
]  # fmt: skip


def cases() -> Iterator[Case]:
    for index, (m, n, k, warps) in enumerate(MATMUL_TILES):
        name, shape = f"matmul_{m}x{n}x{k}_w{warps}", (m + 16, n, 5 * k + 16)
        case = float_case(name, np.float16, shape, (m, n, k), warps=warps)
        options = {"num_stages": 1 + index % 3, "matrix_instr_nonkdim": 16 * (index % 4 == 1)}
        yield replace(case, options=options, buffer_instructions=index % 5 != 4)
    for index, (d, queries, keys, warps) in enumerate(ATTENTION_TILES):
        name = f"attention_{d}x{queries}x{keys}_w{warps}"
        case = forward_case(name, d, causal=index % 2 == 1, warps=warps)
        case.inputs |= {"TQ": queries, "TK": keys}
        options = {"num_stages": 1 + index % 2, "waves_per_eu": 2 * (index % 3 == 2)}
        yield replace(case, groups=(256 // queries, 2), options=options)
