"""Specs from `NAME.toml`, and setting descriptions from docstrings."""

from pathlib import Path
from pkgutil import resolve_name

import pytest

import mvbench
from mvbench.registry.discovery import get_registry
from mvbench.registry.parameter_descriptions import get_parameter_descriptions

METHOD = '''
import mvbench
class Base(mvbench.Method):
    """Summary.

    Parameters
    ----------
    width, depth : int
        The size of
        the network.

    Attributes
    ----------
    labels_ : ndarray
        Not a setting.
    """
class Mine(Base):
    """Summary.

    Parameters
    ----------
    depth : int
        The number of layers.
    """
'''


def test_a_spec_has_its_files_name_and_common_departures_first():
    Path("paper").mkdir()
    Path("departures.toml").write_text('short = "It trains briefly."')
    Path("paper/mine.toml").write_text(
        'target = "a.paper:B"\ncommon_departures = ["short"]\ndepartures = ["Another."]\n'
        '[paper]\njudged_on = "cora"'
    )
    [spec] = mvbench.read_method_specs(".")
    assert (spec.name, spec.departures) == ("mine", ["It trains briefly.", "Another."])


@pytest.mark.parametrize(
    ("line", "message"),
    [("revison = 1", "Did you mean 'revision'"), ('revision = "one"', r"mine\.toml.*revision")],
)
def test_an_invalid_key_is_named(line, message):
    Path("mine.toml").write_text(f'target = "a:B"\n{line}')
    with pytest.raises(mvbench.InputError, match=message):
        mvbench.read_method_specs(".")


def test_descriptions_are_inherited_and_overridden():
    Path("mine.py").write_text(METHOD)
    actual = get_parameter_descriptions(mvbench.MethodSpec(name="mine", target="mine.py:Mine"))
    assert actual["width"] == "The size of the network."
    assert actual["depth"] == "The number of layers."
    assert "preprocess" in actual and "labels_" not in actual


def test_a_packages_settings_file_overrides_docstrings(monkeypatch):
    Path("site/described").mkdir(parents=True)
    Path("site/described/__init__.py").write_text(METHOD)
    Path("site/described/settings.toml").write_text('width = "Shared"\n[mine]\ndepth = "Specific"')
    monkeypatch.syspath_prepend("site")
    actual = get_parameter_descriptions(mvbench.MethodSpec(name="mine", target="described:Mine"))
    assert (actual["width"], actual["depth"]) == ("Shared", "Specific")


@pytest.mark.parametrize("spec", get_registry().methods.values(), ids=lambda spec: spec.name)
def test_a_bundled_spec_agrees_with_its_class(spec):
    cls = resolve_name(spec.target)
    assert resolve_name(spec.target.replace(".method:", ":")) is cls
    assert list(spec.presets) == list(cls.presets) and spec.revision >= 1
    settings = cls().get_params().keys()
    assert settings <= get_parameter_descriptions(spec).keys()
