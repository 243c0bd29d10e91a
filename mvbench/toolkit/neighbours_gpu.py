"""Exact neighbour search in torch. It is a separate module so that CPU runs do not import it."""

import numpy as np
import torch
from scipy import sparse

from mvbench.data.matrix import Array, Matrix, dense, row_blocks

_CHUNK_ELEMENTS = 2**27


def search_on_device(
    points: Matrix, pool: Matrix, half_sq_norms: Array, k: int, device: str
) -> tuple[Array, Array]:
    """Return, for each row x of `points`, the `k` rows y of `pool` with the smallest |y|²/2 - x·y.

    `half_sq_norms` holds |y|²/2. The result is the row indices and those values, each with shape
    (n_points, `k`). They are computed on `device`.
    """
    offsets = torch.tensor(half_sq_norms, device=device)
    if sparse.issparse(pool):
        entries = pool.tocoo()
        device_pool = torch.sparse_coo_tensor(
            torch.tensor(np.array(entries.coords)), entries.data, pool.shape, check_invariants=True
        ).coalesce()
    else:
        device_pool = torch.tensor(np.ascontiguousarray(pool))
    device_pool = device_pool.to(device, offsets.dtype)
    indices = np.empty((points.shape[0], k), dtype=np.int32)
    partial_dists = np.empty(indices.shape, dtype=half_sq_norms.dtype)
    for rows in row_blocks(points.shape[0], max(pool.shape), _CHUNK_ELEMENTS):
        block = torch.tensor(np.ascontiguousarray(dense(points[rows]))).to(offsets)
        top_k = (offsets - (device_pool @ block.T).T).topk(k, largest=False)
        indices[rows], partial_dists[rows] = top_k.indices.cpu().numpy(), top_k.values.cpu().numpy()
    return indices, partial_dists
