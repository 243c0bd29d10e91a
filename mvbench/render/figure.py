"""The style of all plots, with a colour-blind-safe palette, and saving of figures."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any

import matplotlib as mpl
from cycler import cycler
from matplotlib.figure import Figure

from mvbench.errors import make_lookup_error
from mvbench.files import open_output_file

FORMATS = ("png", "svg", "pdf")
_NO_DATE_METADATA = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
# Okabe and Ito's palette, then three of Paul Tol's muted colours.
COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#F0E442"),
    *("#332288", "#882255", "#999933"),
)
MARKERS = ("o", "s", "^", "D", "v", "P", "X")


@contextmanager
def create_figure(
    path: Path, width: float = 6.4, height: float = 4.0, rc_params: Mapping[str, Any] = {}
) -> Iterator[Figure]:
    """Yield a figure of `width` by `height` inches, and save it to `path` on exit.

    The suffix of `path` selects the format. `rc_params` overrides the default style.
    """
    if (suffix := path.suffix.lower().lstrip(".")) not in FORMATS:
        raise make_lookup_error("picture format", suffix, FORMATS)
    style: Any = {
        "axes.prop_cycle": cycler(color=COLOURS),
        "axes.spines.right": False,
        "axes.spines.top": False,
        "font.size": 9,
        "image.cmap": "viridis",
        "legend.frameon": False,
        "svg.hashsalt": "mvbench",
        "text.parse_math": False,
    }
    with mpl.rc_context(style | dict(rc_params)):
        figure = Figure(figsize=(width, height), dpi=150, layout="constrained")
        yield figure
        buffer = BytesIO()
        figure.savefig(buffer, format=suffix, metadata=_NO_DATE_METADATA.get(suffix))
    with open_output_file(path) as file:
        file.write(buffer.getvalue())
