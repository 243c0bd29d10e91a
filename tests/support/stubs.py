"""Methods for testing the harness. They import little, so their workers start quickly."""

import ctypes
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import ClassVar

import numpy as np

from mvbench import Range


class Nearest:
    """K-means with farthest-first initialisation from a seeded first centre."""

    def __init__(self, n_clusters, random_state=None, pause=0.0, scale=1.0):
        self.n_clusters, self.random_state = n_clusters, random_state
        self.pause, self.scale = pause, scale

    def fit_predict(self, views):
        time.sleep(self.pause)
        points = np.hstack([views[0] * self.scale, *views[1:]])
        centres = [points[np.random.default_rng(self.random_state).integers(len(points))]]
        while True:
            distances = np.linalg.norm(points[:, None] - np.array(centres), axis=2)
            if len(centres) == self.n_clusters:
                break
            centres.append(points[distances.min(axis=1).argmax()])
        labels = distances.argmin(axis=1)
        for _ in range(5):
            centres = [points[labels == k].mean(axis=0) for k in np.unique(labels)]
            labels = np.linalg.norm(points[:, None] - np.array(centres), axis=2).argmin(axis=1)
        self.embedding_ = points
        return labels


class Faulty(Nearest):
    """Triggers `fault` if the seed is less than `below`."""

    def __init__(self, n_clusters, random_state, fault="raise", below=1):
        super().__init__(n_clusters, random_state)
        self.fault, self.below = fault, below

    def fit_predict(self, views):
        labels = super().fit_predict(views)
        match self.fault if self.random_state < self.below else None:
            case "raise":
                raise RuntimeError("singular [bold]matrix")
            case "exit":
                sys.exit(3)
            case "hard-exit":
                os._exit(0)
            case "crash":
                ctypes.string_at(0)
            case "hang":
                _start_detached_child("import time; time.sleep(60)")
                ctypes.PyDLL(None).sleep(60)  # Native code that holds the GIL.
            case "leak":
                allocations = [np.ones(5_000_000) for _ in range(25)]
                time.sleep(len(allocations))
            case "child-leaks":
                _start_detached_child("import time; x = b'x' * 600_000_000; time.sleep(60)")
                time.sleep(30)
            case "allocate":
                np.ones(2**50)
            case "peak":
                np.ones(25_000_000)
            case "shape":
                return labels[:-1]
            case "none":
                return None
            case "nan":
                return np.where(labels == 0, np.nan, labels)
            case "fractions":
                return labels / 7
            case "print":
                print("epoch 1")
                os.write(1, b"native noise\n")
            case "mutate":
                views[0][:] = 0
            case "patch":
                np.hstack = None
            case "flag" if Path("broken").exists():
                raise RuntimeError("the file 'broken' exists")
        return labels


def _start_detached_child(code):
    child = subprocess.Popen([sys.executable, "-c", code], start_new_session=True)
    Path("child.pid").write_text(str(child.pid))


class ByPosition(Nearest):
    def fit_predict(self, views):
        return np.arange(len(views[0])) * self.n_clusters // len(views[0])


class ByColumn(Nearest):
    """Recovers the original row order from a graph view's self-loops."""

    def fit_predict(self, views):
        return views[0].argmax(axis=1) * self.n_clusters // len(views[0])


class BySeededUnshuffle(Nearest):
    def fit_predict(self, views):
        order = np.random.default_rng(self.random_state).permutation(len(views[0]))
        return order * self.n_clusters // len(order)


class Spy(Nearest):
    """Counts the arrays in its process that could be the true labels."""

    def fit_predict(self, views):
        import gc

        gc.unfreeze()
        referents = (value for owner in gc.get_objects() for value in gc.get_referents(owner))
        self.details_ = {
            "class_lists": sum(
                isinstance(value, np.ndarray)
                and value.size == len(views[0])
                and len(np.unique(value)) == self.n_clusters
                for value in referents
            ),
            "threads": os.environ["OMP_NUM_THREADS"],
        }
        return super().fit_predict(views)


class Tunable(Nearest):
    """Corrupts more labels the further `level` is from the width of the first view."""

    search_space: ClassVar = {"level": [1, 2, 3, 4, 5, 6, 7], "idle": Range(0.1, 10.0, log=True)}

    def __init__(self, n_clusters, random_state=None, level=0, idle=1.0):
        super().__init__(n_clusters, random_state)
        self.level = level

    def fit_predict(self, views):
        if self.level == 7:
            raise RuntimeError("level=7 is not supported")
        labels, n_corrupted = super().fit_predict(views), 6 * abs(self.level - views[0].shape[1])
        labels[:n_corrupted] = (labels[:n_corrupted] + 1) % self.n_clusters
        return labels


class GlobalRandom(Nearest):
    def fit_predict(self, views):
        self.random_state = np.random.randint(1000)
        return super().fit_predict(views)


class FixedSeed(Nearest):
    def fit_predict(self, views):
        self.random_state = 42
        return super().fit_predict(views)
