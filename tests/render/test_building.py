"""Tests of how the site's files are written and replaced."""

from pathlib import Path

import mvbench
from mvbench.render.site import build

from ..support.fake_runs import make_dataset_names, make_fake_runs, write_store

X, Y = make_dataset_names(2)


def test_parallel_and_serial_builds_give_identical_images(monkeypatch):
    store = write_store(make_fake_runs("a", X) + make_fake_runs("a", Y), Path("store"))
    mvbench.report(store, site="serial")
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "2")
    monkeypatch.setattr(build, "_PLOTS_PER_WORKER", 1)
    mvbench.report(store, site="parallel")
    serial, parallel = (
        {path.name: path.read_bytes() for path in Path(site).glob("pictures/*.png")}
        for site in ("serial", "parallel")
    )
    assert len(serial) == 2 and parallel == serial


def test_rebuild_removes_empty_directories_and_keeps_user_files():
    new = write_store(make_fake_runs("a", X), Path("new"))
    mvbench.report(new, write_store(make_fake_runs("a", X, protocol=1), Path("old")), site="site")
    Path("site/protocol-1/methods/user.txt").write_text("Mine.")
    mvbench.report(new, site="site")
    assert sorted(path.name for path in Path("site/protocol-1").rglob("*")) == [
        "methods",
        "user.txt",
    ]
