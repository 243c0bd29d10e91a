"""Registers MEL-MoE and its ablation studies."""

from collections.abc import Callable

from mvbench import Citation, MethodSpec, Study, hookimpl

STUDIES = (
    Study(name="layers", summary="Layers of experts", vary={"layers": (1, 2, 4)}),
    Study(name="groups", summary="Groups of experts in a layer", vary={"groups": (1, 2, 4)}),
    Study(name="experts", summary="Experts in a group", vary={"experts": (1, 2, 4)}),
    Study(name="gamma", summary="Centres for each cluster", vary={"gamma": (0.5, 1, 1.5, 2, 5)}),
    Study(
        name="beta",
        summary="The weight of the over-clustering loss",
        vary={"beta": (0.001, 0.01, 0.1, 1, 10)},
    ),
    Study(
        name="losses",
        summary="Each loss left out",
        variants={
            "no reconstruction": {"reconstruction": 0, "stage1": 0},
            "no pair loss": {"alpha": 0},
            "no over-clustering": {"beta": 0},
            "stage 1 alone": {"stage2": 0},
            "no reconstruction in stage 2": {"reconstruction": 0},
            "no scaling": {"normalise": False},
        },
    ),
    Study(
        name="starts",
        summary="Its own start against the linear one, and that start with no training",
        variants={
            "from the linear start": {"start": "linear"},
            "assisted preset": {"preset": "assisted"},
            "linear start alone": {"preset": "assisted", "stage1": 0, "stage2": 0},
        },
    ),
)

_DEPARTURES = (
    "The views get mvbench's common preparation, and are cut to principal components with rows "
    "of one length.",
    "It trains for hundreds of steps on at most 10,000 samples, at a rate that ends by falling to "
    "zero.",
    "Stage 2 keeps the reconstruction term of Equation 2. The paper drops it there, and the codes "
    "then shrink towards one point.",
    "The pair loss is relative to the codes' variance after stage 1, and the centres and k-means "
    "work on centred codes of one length.",
    "The weights are one choice for all datasets, where the paper tunes beta on each.",
    "k-means keeps the best of its starts by inertia, where the paper has one start.",
    "Linear adapters bring the views to one width, and the routers learn by a straight-through "
    "gradient. The paper leaves both open.",
)


@hookimpl
def mvbench_register(register: Callable[[MethodSpec], None]) -> None:
    register(
        MethodSpec(
            name="melmoe",
            title="MEL-MoE",
            target="mvbench_melmoe.method:MELMoE",
            revision=1,
            summary="A mixture-of-experts autoencoder with pair and over-clustering losses",
            family="deep",
            citation=Citation(
                authors=(),
                title="MoE Based Consistency and Complementarity Mining for Multi-View Clustering",
                venue="Algorithms",
                year=2026,
                kind="article",
                volume="19",
                number="2",
                pages="132",
                doi="10.3390/a19020132",
            ),
            provenance="Written from the paper's equations; no released code is known.",
            departures=_DEPARTURES,
            missing_views=True,
            presets=("paper", "assisted"),
            studies=STUDIES,
        )
    )
