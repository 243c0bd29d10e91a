"""A whole comparison in PolyClustX: `python run_peer_comparison.py SEEDS DATASET.npz...`.

It writes each run's ACC to peer.json.
"""

import json
import sys
from pathlib import Path

import numpy as np
from polyclustx.data import MultiViewDataset
from polyclustx.experiment import Experiment
from polyclustx.metrics import clustering_accuracy, nmi_score
from polyclustx.models import SGLA, MultiViewKMeans

accuracies = []


def record_accuracy(true_labels, labels):
    accuracies.append(clustering_accuracy(true_labels, labels))
    return accuracies[-1]


datasets = {}
for path in sys.argv[2:]:
    arrays = dict(np.load(path))
    labels = arrays.pop("labels")
    datasets[path] = MultiViewDataset(list(arrays.values()), labels=labels, name=path)
models = [model(n_clusters=10, random_state=0) for model in (MultiViewKMeans, SGLA)]
Experiment(
    datasets, models, {"ACC": record_accuracy, "NMI": nmi_score}, runs=int(sys.argv[1])
).run()
Path("peer.json").write_text(json.dumps(accuracies))
