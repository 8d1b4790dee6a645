"""Arguments for the corpus's OpenCL kernels, which come without launch files.

Only the hash kernels have known answers, from hashlib. For the rest, the interpreter's results
become the expected ones.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Argument = Array | str

# Neither is a multiple of the workgroup's side, so some lanes fall outside the image.
WIDTH, HEIGHT, SIDE = 44, 30, 16
SIZE = (f"i32:{WIDTH}", f"i32:{HEIGHT}")


@dataclass
class Inputs:
    groups: tuple[int, int]
    group_size: tuple[int, int]
    args: list[Argument]
    # Relative to each result, and absolute. Fast-math flags let results differ in the last bits.
    tolerance: float = 1e-4
    known: dict[int, Array] = field(default_factory=dict)
    # Buffers whose contents depend on the order of the lanes.
    unordered: tuple[int, ...] = ()
    # Where the module has more than one.
    kernel: str = ""


def ints(*values: int) -> list[str]:
    return [f"i32:{value}" for value in values]


def floats(*values: float) -> list[str]:
    return [f"f32:{value}" for value in values]


def darktable(rng: np.random.Generator) -> Iterator[tuple[str, Inputs]]:
    def image(channels: int = 1) -> Array:
        return rng.uniform(0.05, 1, WIDTH * HEIGHT * channels).astype(np.float32)

    def counts() -> Array:
        return rng.integers(0, 256, WIDTH * HEIGHT, np.uint8)

    def tiled(*args: Argument, tolerance: float = 1e-4) -> Inputs:
        return Inputs((3, 2), (SIDE, SIDE), list(args), tolerance)

    def tile(margin: int, channels: int = 1) -> str:
        return f"shared:{4 * channels * (SIDE + 2 * margin) ** 2}"

    def region(x: int, y: int, width: int, height: int) -> Array:
        return np.array([x, y, width, height, 0], np.int32)

    colours = rng.integers(0, 3, 36, np.uint8)
    hexagons = rng.integers(-2, 3, 3 * 3 * 8 * 2, np.int8)
    sensor: list[Argument] = ["i8:1,2", colours, hexagons]
    # This kernel works in place, so its offsets must reach only pixels that it leaves alone.
    # Its tile is read before the barrier, and one workgroup covers the rest.
    in_place = tiled(image(4), *SIZE, *ints(2, 1, 2, 0), *sensor, tile(2, 4))
    in_place.groups = (1, 1)
    gaussian = floats(0.3, 0.2, 0.15, 0.1, -0.4, 0.1, 0.6, 0.4)
    limits = ["f32:0.9,0.8,0.7,1", "f32:0.1,0.2,0.3,0"]
    roi = (region(1, 2, WIDTH, HEIGHT), region(4, 5, 35, 20))

    yield "blur_line", tiled(image(9), image(9), *ints(1, WIDTH, WIDTH * HEIGHT), *SIZE, "i32:9")
    yield "calc_detail_blend", tiled(image(), image(), *SIZE, "f32:0.4", "i32:0")
    yield "denoiseprofile_horiz", tiled(image(), image(), *SIZE, "i32:1,2", "i32:3", tile(0))
    yield "dwt_hat_transform_row", tiled(image(4), image(4), *SIZE, "i32:4")
    yield (
        "gaussian_column_4c",
        Inputs((1, 1), (64, 1), [image(4), image(4), *SIZE, *gaussian, *limits]),
    )
    yield "gaussian_transpose_4c", tiled(image(4), image(4), *SIZE, f"i32:{SIDE}", tile(1, 4))
    yield "markesteijn_convert_yuv", tiled(image(4), image(4), *SIZE, "i32:2")
    yield (
        "markesteijn_green_minmax",
        tiled(image(4), image(2), *SIZE, *ints(3, 1, 2), *sensor, tile(3)),
    )
    yield "markesteijn_homo_max", tiled(counts(), counts(), *SIZE, *ints(2, 1))
    yield "markesteijn_homo_set", tiled(image(), image(), counts(), *SIZE, "i32:2", tile(1))
    planes = [image(4) for _ in range(4)]
    green = tiled(*planes, image(2), *SIZE, *ints(3, 1, 2), *sensor, tile(6, 4))
    green.groups = (1, 1)
    yield "markesteijn_interpolate_green", green
    yield "markesteijn_interpolate_twoxtwo", in_place
    yield "pixelmax_second", Inputs((2, 1), (128, 1), [image(), image(), "i32:1000", tile(0)], 0)
    yield "rcd_step_1_1", tiled(image(), image(), image(), *SIZE)
    yield "rcd_step_3_1", tiled(image(), image(), image(), image(), *SIZE, "i32:2492765332")
    yield "retouch_fill", tiled(image(4), roi[0], image(), roi[1], *floats(0.8, 0.1, 0.5, 0.9))
    # retouch_image_rgb2lab stores `undef` as each alpha, so it has no one right result.


def clblast(rng: np.random.Generator) -> Iterator[tuple[str, Inputs]]:
    def whole(count: int, kind: type[np.floating[Any]] = np.float32) -> Array:
        """Small whole numbers, whose sums of products are exact in any order."""
        return rng.integers(-3, 4, count).astype(kind)

    gemms: list[tuple[str, type[np.floating[Any]], str, int, int]] = [
        ("sgemm", np.float32, "f32", 64, 16),
        ("dgemm", np.float64, "f64", 32, 8),
        ("hgemm", np.float16, "f32", 64, 8),
    ]
    for name, kind, scalar, tile, side in gemms:
        m, n, k = 2 * tile, tile, 64
        a, b, c = whole(k * m, kind), whole(k * n, kind), whole(n * m, kind)
        args: list[Argument] = [*ints(m, n, k), f"{scalar}:2", f"{scalar}:-1", a, b, c, *ints(0, 0)]
        product = (2 * b.reshape(k, n).T @ a.reshape(k, m)).ravel() - c
        yield name, Inputs((2, 1), (side, side), args, 0, {7: product})

    args = ["i32:700", whole(1500), *ints(3, 2), whole(800), *ints(5, 1), whole(4), "i32:0"]
    yield "sdot", Inputs((4, 1), (128, 1), args, 0)
    args = [*ints(200, 150), *floats(2, -1), "i32:0", whole(31000), *ints(4, 203)]
    args += [whole(320), *ints(1, 2), whole(210), *ints(3, 1, 0, 0, 0, 0)]
    yield "sgemv", Inputs((2, 1), (64, 1), args, 0)
    yield "stranspose", Inputs((2, 2), (8, 8), ["i32:64", whole(4096), whole(4096), "f32:3"], 0)


def hashcat_arguments(lanes: int, candidates: int, digests: int) -> list[Argument]:
    """Every kernel takes the same 25 buffers. The bitmaps let every digest through."""
    args: list[Argument] = ["null"] * 25
    args[6:14] = [np.full(16, 0xFFFFFFFF, np.uint32)] * 8
    args[24] = np.array(
        [15, 5, 13, 0, 0, 1, candidates, digests, 0, 0, 0, 0, 0, 0, lanes, 0], "<u4"
    )
    return args


@dataclass
class Hash:
    name: str
    function: str
    word: str
    # The kernels skip the final addition of the initial state.
    state: tuple[int, ...]
    # The words that the kernel compares, from the least significant, and the words in a digest.
    compared: tuple[int, int, int, int]
    digest_words: int

    def block(self, password: bytes) -> Array:
        padding = b"\x06" if self.name == "sha3" else b"\x80"
        words = np.frombuffer((password + padding).ljust(260, b"\0"), self.word[0] + "u4")
        block = words.astype("<u4")
        block[[14 if self.name == "md5" else 15, 64]] = 8 * len(password), len(password)
        return block

    def digest(self, password: bytes) -> Array:
        words = np.frombuffer(hashlib.new(self.function, password).digest(), self.word)
        words = words.astype("<" + self.word[1:])
        words[: len(self.state)] -= np.array(self.state, words.dtype)
        return np.pad(words.view("<u4"), (0, self.digest_words - words.nbytes // 4))


def hashcat(rng: np.random.Generator) -> Iterator[tuple[str, Inputs]]:
    md = (0x67452301, 0xEFCDAB89, 0x98BADCFE, 0x10325476)
    sha512 = (0, 0, 0, 0xA54FF53A5F1D36F1, 0, 0, 0, 0x5BE0CD19137E2179)
    hashes = [
        Hash("md5", "md5", "<u4", md, (0, 3, 2, 1), 4),
        Hash("sha1", "sha1", ">u4", (*md, 0xC3D2E1F0), (3, 4, 2, 1), 5),
        Hash("sha512", "sha512", ">u8", sha512, (14, 15, 6, 7), 16),
        Hash("sha3", "sha3_256", "<u8", (), (6, 7, 4, 5), 50),
    ]
    lanes = 50
    for kind in hashes:
        # A password is one of the heads, which the kernel loops over, then a lane's tail.
        heads = [rng.bytes(4) for _ in range(3)]
        tails = [rng.bytes(int(rng.integers(1, 12))) for _ in range(lanes)]
        wanted = [37] if kind.name == "md5" else range(0, lanes, 2)
        digests = [kind.digest(heads[lane % 3] + tails[lane]) for lane in wanted]
        order = list(reversed(kind.compared))
        digests.sort(key=lambda digest: tuple(digest[order]))
        args = hashcat_arguments(lanes, len(heads), len(digests))
        args[0] = np.concatenate([kind.block(bytes(4) + tail) for tail in tails])
        args[3] = np.array([kind.block(head)[0] for head in heads])
        args[14:17] = (
            np.zeros(8 * len(digests), "<u4"),
            np.concatenate(digests),
            np.zeros(len(digests), "<u4"),
        )
        args[19] = np.zeros(1, "<u4")
        known: dict[int, Array] = {
            16: np.ones(len(digests), "<u4"),
            19: np.array([len(digests)], "<u4"),
        }
        yield kind.name, Inputs((1, 1), (64, 1), args, 0, known, unordered=(14,))

    args = hashcat_arguments(7, 0, 0)
    args[4] = rng.integers(0, 1 << 32, 7 * (36 + 1024), np.uint32)
    args[17] = rng.integers(0, 1 << 32, 142, np.uint32)
    yield "bcrypt_loop", Inputs((1, 1), (8, 1), args, 0)


def image_inputs() -> dict[str, Inputs]:
    """For the kernels that take images, which only run as spir64."""
    rng = np.random.default_rng(0)

    def image(channels: int = 4, scale: float = 1) -> Array:
        return rng.uniform(0.05, scale, (HEIGHT, WIDTH, channels)).astype(np.float32)

    def tiled(*args: Argument, tolerance: float = 1e-4) -> Inputs:
        return Inputs((3, 2), (SIDE, SIDE), list(args), tolerance)

    source = image()
    exposure = tiled(source, image(), *SIZE, *floats(0.25, 2))
    exposure.known = {1: np.dstack([(source[..., :3] - 0.25) * 2, source[..., 3]])}
    grid: list[Argument] = [np.zeros(8 * 6 * 5, np.float32), *SIZE, *ints(8, 6, 5), *floats(7, 30)]
    tiles = [f"shared:{4 * count * SIDE**2}" for count in (1, 8)]
    # Mode 18 goes by way of polar coordinates.
    blend: list[Argument] = [
        image(4, 90),
        image(4, 90),
        image(1),
        image(),
        *SIZE,
        "i32:18",
        "f32:1",
        "i32:2,1",
    ]
    matrix = np.array([[0.8, 0.15, 0.05], [0.2, 0.7, 0.1], [0.05, 0.15, 0.8]], np.float32)
    padded = np.pad(matrix, ((0, 0), (0, 1)))
    weights, ones = "f32:0.02,0.05,-0.03,0", "f32:1.1,0.9,1,1"
    balance: list[Argument] = [image(), image(), *SIZE, np.zeros(1, np.float32), padded, padded]
    balance += [np.full((1, 360, 1), 0.6, np.float32), *floats(2, 2, 2, 0.18, 0.1, 0.1), weights]
    balance += ["f32:0.1", weights, ones, ones, ones, *floats(1, 1, 0.18, 1.1, 0.1), weights]
    balance += ["f32:0.1", weights, *ints(0, 0, 8, 16), ones, ones, "f32:1", "i32:0"]
    balance += [np.array([[0.9, 0.1, 0, 0], [0.1, 0.9, 0, 0], [0, 0.1, 0.9, 0]], np.float32)]
    return {
        "darktable/exposure": exposure,
        "darktable/splat": tiled(image(4, 100), *grid, *tiles),
        "darktable/blendop_Lab": tiled(*blend, "i32:0", tolerance=1e-3),
        "darktable/colorbalancergb": tiled(*balance, tolerance=1e-3),
    }


def all_inputs() -> dict[str, Inputs]:
    """By the kernel's name in the corpus, such as `clblast/sgemm`."""
    return {
        f"{source.__name__}/{name}": inputs
        for source in (darktable, clblast, hashcat)
        for name, inputs in source(np.random.default_rng(0))
    }
