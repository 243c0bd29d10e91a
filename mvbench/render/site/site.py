"""`Site`: the leaderboard, the templates and the output directory that every page needs."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from mvbench.data.matrix import Array
from mvbench.leaderboard.leaderboard import Leaderboard
from mvbench.registry.fidelity import get_display_name
from mvbench.render.leaderboard import build_protocol_note
from mvbench.render.scores import format_gain, format_percent, format_seconds
from mvbench.render.site.colours import DARK, FAMILIES, LIGHT
from mvbench.render.site.preview import DatasetPreview
from mvbench.results.table import METRIC_TITLES
from mvbench.store.names import get_base_name, make_file_stem
from mvbench.store.record import Run


class Site:
    """The state of one site build.

    `previews` has the datasets that could be loaded, by stored name. `repository` is the URL of the
    project that accepts submissions, or "".
    """

    def __init__(
        self,
        directory: Path,
        leaderboard: Leaderboard,
        previews: Mapping[str, DatasetPreview],
        load_embedding: Callable[[Run], Array | None],
        repository: str = "",
        older_protocols: Sequence[int] = (),
    ) -> None:
        self.directory, self.leaderboard, self.repository = directory, leaderboard, repository
        self.previews, self.load_embedding = previews, load_embedding
        self.plot_tasks: list[Callable[[], None]] = []
        """Functions that draw the plots to which the rendered pages refer."""
        self._templates = Environment(
            loader=PackageLoader("mvbench.render.site"),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self._templates.globals |= {
            "leaderboard": leaderboard,
            "older_protocols": older_protocols,
            "protocol_note": build_protocol_note(leaderboard),
            "repository": repository,
            "light": LIGHT,
            "dark": DARK,
            "families": FAMILIES,
            "metric_titles": METRIC_TITLES,
            "version": version("mvbench"),
        }
        self._templates.filters |= {
            "format_px": lambda number: f"{round(number, 1):g}",
            "format_percent": format_percent,
            "format_seconds": format_seconds,
            "format_gain": format_gain,
            "get_display_name": get_display_name,
            "quote_shell": shlex.quote,
            "make_file_stem": make_file_stem,
            "get_method_url": self.get_method_url,
            "get_dataset_url": self.get_dataset_url,
        }

    def get_page_name(self, dataset: str) -> str:
        """Return the name of the page that covers `dataset` and its variants."""
        return get_base_name(self.leaderboard.stored_names.get(dataset, dataset))

    def get_dataset_url(self, dataset: str) -> str:
        return f"datasets/{make_file_stem(self.get_page_name(dataset))}.html"

    def get_method_url(self, method: str) -> str:
        return f"methods/{make_file_stem(get_base_name(method))}.html"

    def render_file(self, name: str, template: str = "", /, **context: Any) -> None:
        """Render `template`, by default the one called `name`, to the relative path `name`.

        Links are relative, so the site works from the file system and under any base URL.
        """
        section, *subpath = Path(name).with_suffix("").parts
        page = self._templates.get_template(template or name)
        self.write_file(name, page.render(root="../" * len(subpath), section=section, **context))

    def write_file(self, name: str, text: str) -> None:
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8", newline="\n")
