"""Each command's function lists, documents and forwards its keywords."""

import re
from dataclasses import asdict
from inspect import Parameter, signature

import pytest

import mvbench
from mvbench.cli.main import COMMANDS, main
from mvbench.protocol.options import RunOptions

DATA = "synthetic:samples=60"
DEFAULTS = asdict(RunOptions())
FITTING_COMMANDS = {
    "compare": ["cca", DATA],
    "ablate": ["cca", DATA],
    "tune": ["cca", DATA],
    "reproduce": ["melmoe"],
    "cluster": [DATA],
    "check": ["cca"],
}
COMMANDS_WITHOUT_STORE = ("cluster", "check")
DEFAULT_OVERRIDES = {"reproduce": {"seeds": None}, "check": {"timeout": 600}}


class OptionsCaptured(Exception):
    """Stops a command as soon as it has created its `RunOptions`."""


def get_parameters(command):
    return signature(getattr(mvbench, command)).parameters


def get_option_names(command):
    return DEFAULTS.keys() - ({"out"} if command in COMMANDS_WITHOUT_STORE else set())


@pytest.mark.parametrize("command", COMMANDS)
def test_every_parameter_is_explicit_and_documented(command):
    parameters, docstring = get_parameters(command), getattr(mvbench, command).__doc__
    assert Parameter.VAR_KEYWORD not in {parameter.kind for parameter in parameters.values()}
    sections = dict(re.findall(r"(?ms)^(\w+)\n-+\n(.*?)(?=^\w+\n-+\n|\Z)", docstring))
    assert list(sections) == ["Parameters", "Returns", "Raises", "Examples"]
    entries = re.findall(r"(?m)^\*?(\w[\w, ]*?)(?: : .*)?\n    \S", sections["Parameters"])
    assert sorted(name for entry in entries for name in entry.split(", ")) == sorted(parameters)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_line_option_is_a_keyword(command):
    names = {parameter.name for parameter in main.get_command(None, command).params}
    assert names - {"output_format", "strict"} <= get_parameters(command).keys()


@pytest.mark.parametrize("command", FITTING_COMMANDS)
def test_defaults_equal_those_of_run_options(command):
    names, parameters = get_option_names(command), get_parameters(command)
    expected = {name: DEFAULTS[name] for name in names} | DEFAULT_OVERRIDES.get(command, {})
    assert {name: parameters[name].default for name in names} == expected


@pytest.mark.parametrize("command", FITTING_COMMANDS)
def test_every_run_option_is_forwarded(command, monkeypatch):
    def capture_options(options):
        raise OptionsCaptured(asdict(options))

    monkeypatch.setattr(RunOptions, "__post_init__", capture_options)
    # `cluster` sets these options itself.
    overridden = {"cluster": {"seeds", "save_embeddings", "progress"}}.get(command, set())
    for name in get_option_names(command) - overridden:
        with pytest.raises(OptionsCaptured) as captured:
            getattr(mvbench, command)(*FITTING_COMMANDS[command], **{name: "sentinel"})
        assert captured.value.args[0][name] == "sentinel"


@pytest.mark.parametrize("command", FITTING_COMMANDS)
def test_a_misspelt_keyword_raises_with_a_suggestion(command):
    with pytest.raises(TypeError, match=rf"{command}\(\).*'thread'. Did you mean 'threads'"):
        getattr(mvbench, command)(*FITTING_COMMANDS[command], thread=2)
