"""Loaders for datasets whose two views are different images of the same digit."""

import gzip
from importlib.metadata import distribution
from pathlib import Path
from typing import Literal

import numpy as np

from mvbench import Array, Dataset, row_blocks
from mvbench_datasets.entry import get_entry

_IMAGE_SIZE = 28


def load_digit_pairs(name: str) -> Dataset:
    # The data file of `sklearn.datasets.load_digits`. Importing scikit-learn would take a second.
    path = distribution("scikit-learn").locate_file("sklearn/datasets/data/digits.csv.gz")
    table = np.loadtxt(str(path), delimiter=",", dtype=np.uint8)
    images, digits = table[:, :-1] / np.float32(16), table[:, -1]
    return get_entry(name).build_dataset([images, images[_pair_within_classes(digits)]], digits)


def load_multi_mnist(name: str) -> Dataset:
    arrays = get_entry(name).load_arrays("v1", _read_mnist)
    images, digits = arrays["images"] / np.float32(255), arrays["digits"]
    return get_entry(name).build_dataset([images, images[_pair_within_classes(digits)]], digits)


def load_noisy_mnist(name: str, *, recipe: Literal["gaussian", "rotated"] = "gaussian") -> Dataset:
    """Load noisy MNIST.

    `recipe="gaussian"` follows the MSCIB paper, and `"rotated"` the original by Wang et al.
    """
    entry = get_entry(name)

    def build_arrays(*paths: Path) -> dict[str, Array]:
        mnist = {key: rows[: entry.samples] for key, rows in _read_mnist(*paths).items()}
        images, rng = mnist["images"], np.random.default_rng(1)
        noisy = images[_pair_within_classes(mnist["digits"])] / np.float32(255)
        for rows in row_blocks(*noisy.shape):
            if recipe == "gaussian":
                noisy[rows] += 0.5 * rng.standard_normal(noisy[rows].shape, dtype=np.float32)
            else:
                noisy[rows] += rng.random(noisy[rows].shape, dtype=np.float32)
        if recipe == "rotated":
            images = _rotate_images(images, rng.uniform(-np.pi / 4, np.pi / 4, len(images)))
        return {"images": images, "noisy": noisy.clip(0, 1, out=noisy), "digits": mnist["digits"]}

    arrays = entry.load_arrays(f"{recipe}-v1", build_arrays)
    clean = arrays["images"] / np.float32(255)
    return entry.build_dataset([clean, arrays["noisy"]], arrays["digits"])


def _pair_within_classes(digits: Array) -> Array:
    """Return a permutation that maps each index of `digits` to another of the same class.

    Each class forms one random cycle.
    """
    rng = np.random.default_rng(0)
    pair_indices = np.empty(len(digits), dtype=np.intp)
    for digit in np.unique(digits):
        cycle = rng.permutation(np.flatnonzero(digits == digit))
        pair_indices[cycle] = np.roll(cycle, -1)
    return pair_indices


def _read_mnist(*paths: Path) -> dict[str, Array]:
    """Read `paths`: the IDX files of the training images and labels, then those of the test set."""

    def read_idx(path: Path, header_bytes: int) -> Array:
        return np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=header_bytes)

    images = np.concatenate([read_idx(path, 16) for path in paths[::2]])
    digits = np.concatenate([read_idx(path, 8) for path in paths[1::2]])
    return {"images": images.reshape(-1, _IMAGE_SIZE**2), "digits": digits}


def _rotate_images(images: Array, angles: Array) -> Array:
    """Rotate `images`, of shape (n_images, 784), about their centres by `angles` in radians.

    Interpolation is bilinear, and pixels from outside the image are zero.
    """
    from scipy.ndimage import affine_transform

    centre = np.full(2, (_IMAGE_SIZE - 1) / 2)
    squares = images.reshape(-1, _IMAGE_SIZE, _IMAGE_SIZE)
    rotated = np.empty(squares.shape, dtype=np.float32)
    for square, out, cos, sin in zip(squares, rotated, np.cos(angles), np.sin(angles), strict=True):
        rotation = np.array([[cos, sin], [-sin, cos]])
        affine_transform(square, rotation, centre - rotation @ centre, output=out, order=1)
    return rotated.reshape(images.shape)
