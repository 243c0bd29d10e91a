"""`cluster --clusters auto --picture` on sparse counts of 15,000 genes, from a cold start."""

import sys

import anndata
import mudata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from mvbench.protocol.metrics import compute_scores

GENES, PROTEINS, TYPES, READS = 15_000, 30, 12, 1200


def write_cells(path, n_cells, seed=0):
    """Each type raises 2% of the genes. Sizes fall from a fifth of the cells to a hundredth."""
    rng = np.random.default_rng(seed)
    proportions = np.geomspace(20, 1, TYPES)
    types = rng.choice(TYPES, n_cells, p=proportions / proportions.sum())
    levels = rng.lognormal(0, 1.5, GENES) * np.where(rng.random((TYPES, GENES)) < 0.02, 5, 1)
    pools = np.array([rng.choice(GENES, 2**20, p=row / row.sum()) for row in levels], np.int32)
    blocks = []
    for block_types in np.array_split(types, n_cells // 5000 + 1):
        depths = (READS * rng.lognormal(0, 0.35, len(block_types))).astype(int)
        cells = np.repeat(np.arange(len(block_types), dtype=np.int32), depths)
        genes = pools[block_types[cells], rng.integers(2**20, size=len(cells))]
        reads = np.ones(len(cells), np.float32)
        blocks.append(sparse.csr_matrix((reads, (cells, genes)), (len(block_types), GENES)))
    data = anndata.AnnData(sparse.vstack(blocks))
    data.obs_names = [f"cell{number}" for number in range(n_cells)]
    data.var_names = [f"gene{number}" for number in range(GENES)]
    protein_means = rng.lognormal(3, 0.4, (TYPES, PROTEINS))[types] * rng.gamma(
        4, 0.25, (n_cells, PROTEINS)
    )
    protein = anndata.AnnData(rng.poisson(protein_means).astype(np.float32), obs=data.obs)
    protein.var_names = [f"CD{number}" for number in range(PROTEINS)]
    mudata.MuData({"rna": data, "protein": protein}).write(path)
    return types


@pytest.mark.parametrize(
    ("n_cells", "output"),
    [(20_000, "--picture=map.png"), (20_000, "--report=page.html"), (200_000, "--picture=map.png")],
)
def test_cluster(process_timer, benchmark, n_cells, output):
    types = write_cells("cells.h5mu", n_cells)
    command = "cluster cells.h5mu --clusters auto --labels-out out/labels.csv"
    process_timer([sys.executable, "-m", "mvbench", *command.split(), output])
    labels = pd.read_csv("out/labels.csv")["cluster"]
    benchmark.extra_info |= {
        "clusters": labels.nunique(),
        "ari": compute_scores(types, labels)["ari"],
    }
