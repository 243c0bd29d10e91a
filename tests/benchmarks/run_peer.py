"""Fits one peer in its environment: `python run_peer.py PEER DIRECTORY N_CLUSTERS SEED`.

In DIRECTORY it reads views.npz, where a missing view is a row of NaN, and writes result.json.
Peers keep their default settings. Imports and loading stay outside the timer.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np


def build_mvlearn_coregularised(**settings):
    from mvlearn.cluster import MultiviewCoRegSpectralClustering

    return MultiviewCoRegSpectralClustering(**settings).fit_predict


def build_mvlearn_gcca(**settings):
    from mvlearn.embed import GCCA
    from sklearn.cluster import KMeans

    gcca, kmeans = GCCA(n_components=settings["n_clusters"]), KMeans(n_init=10, **settings)
    return lambda views: kmeans.fit_predict(np.hstack(gcca.fit_transform(views)))


def build_sklearn_kmeans(**settings):
    from sklearn.cluster import KMeans

    return lambda views: KMeans(n_init=10, **settings).fit_predict(np.hstack(views))


def build_sklearn_spectral(**settings):
    from sklearn.cluster import SpectralClustering

    return lambda views: SpectralClustering(affinity="nearest_neighbors", **settings).fit_predict(
        *views
    )


def build_polyclustx_dgf(**settings):
    """Build dual graph filtering, which shares only its acronym with distance graph fusion."""
    from polyclustx.models.dgf import DGF

    return DGF(device="cpu", **settings).fit_predict


def build_polyclustx_mflvc(**settings):
    from polyclustx.models.mflvc import MFLVC

    return MFLVC(device="cpu", **settings).fit_predict


def build_polyclustx_kmeans(**settings):
    from polyclustx.models import MultiViewKMeans

    return MultiViewKMeans(device="cpu", **settings).fit_predict


def build_imml_eeimvc(**settings):
    from imml.cluster import EEIMVC

    return EEIMVC(**settings).fit_predict


def build_imml_nemo(**settings):
    from imml.cluster import NEMO

    return NEMO(**settings).fit_predict


def build_snfpy(n_clusters, random_state):
    """Follow snfpy's README, and translate a keyword that scikit-learn has since renamed."""
    from sklearn.cluster import spectral_clustering
    from sklearn.utils import check_array
    from snf import compute

    compute.check_array = lambda array, force_all_finite=True, **options: check_array(
        array, ensure_all_finite=force_all_finite, **options
    )
    return lambda views: spectral_clustering(
        compute.snf(compute.make_affinity(views)), n_clusters=n_clusters, random_state=random_state
    )


def build_muon_wnn(n_clusters, random_state):
    """Use weighted nearest neighbours, then Leiden at a resolution that gives `n_clusters`."""
    import muon
    import scanpy
    from anndata import AnnData

    rng = np.random.default_rng(random_state)

    def fit_predict(views):
        # Without a little noise, repeated rows leave it with no graph.
        noisy = (view + 1e-3 * rng.standard_normal(view.shape) for view in views)
        cells = muon.MuData({str(v): AnnData(view) for v, view in enumerate(noisy)})
        for modality in cells.mod.values():
            scanpy.pp.neighbors(modality, random_state=random_state)
        muon.pp.neighbors(cells, random_state=random_state)
        low, high = 0.01, 30.0
        for _ in range(15):
            resolution = np.sqrt(low * high)
            scanpy.tl.leiden(cells, resolution, flavor="igraph", n_iterations=2)
            labels = cells.obs["leiden"].astype(int).to_numpy()
            if labels.max() + 1 == n_clusters:
                break
            low, high = (resolution, high) if labels.max() < n_clusters else (low, resolution)
        return labels

    # Warm up, so that JIT compilation is not timed.
    fit_predict(rng.normal(size=(2, 300, 8)))
    return fit_predict


def build_mofapy2(n_clusters, random_state):
    """Fit `n_clusters` factors, then run k-means on them."""
    from mofapy2.run.entry_point import entry_point
    from sklearn.cluster import KMeans

    def fit_predict(views):
        mofa = entry_point()
        mofa.set_data_matrix([[view] for view in views], likelihoods=["gaussian"] * len(views))
        mofa.set_model_options(factors=n_clusters)
        mofa.set_train_options(seed=random_state, quiet=True)
        mofa.build()
        mofa.run()
        factors = mofa.model.nodes["Z"].getExpectation()
        return KMeans(n_clusters, n_init=10, random_state=random_state).fit_predict(factors)

    return fit_predict


if __name__ == "__main__":
    peer, directory, n_clusters, seed = sys.argv[1:]
    fit_predict = globals()[f"build_{peer}"](n_clusters=int(n_clusters), random_state=int(seed))
    views = list(np.load(Path(directory, "views.npz")).values())
    start_time = time.process_time()
    labels = fit_predict(views)
    result = {
        "cpu_seconds": time.process_time() - start_time,
        "labels": np.asarray(labels).tolist(),
    }
    Path(directory, "result.json").write_text(json.dumps(result))
