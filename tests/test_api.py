"""The API of each release. A later one may add to it, and never take from it."""

import dataclasses
import enum
import importlib
import inspect
import json

import pytest
import typer.main

from jaxops.cli import app
from tests.support import ROOT

RELEASES = {
    "559e3de": json.loads((ROOT / "tests/stored/api.json").read_text()),
    "801a176": json.loads((ROOT / "tests/stored/801a176/api.json").read_text()),
}
each_release = pytest.mark.parametrize("released", RELEASES.values(), ids=RELEASES)


def parameters(function):
    """Each parameter as text, such as `axis=None POSITIONAL_OR_KEYWORD`."""
    return [
        f"{p.name}{'' if p.default is p.empty else f'={p.default!r}'} {p.kind.name}"
        for p in inspect.signature(function).parameters.values()
    ]


def members(cls):
    if issubclass(cls, enum.Enum):
        return [f"{member.name}={member.value!r}" for member in cls]
    fields = [f.name for f in dataclasses.fields(cls)] if dataclasses.is_dataclass(cls) else []
    bases = [f"is a {base.__name__}" for base in cls.__mro__ if base.__module__ == "builtins"]
    own = {name for base in cls.__mro__ if base.__module__ != "builtins" for name in vars(base)}
    return sorted(name for name in {*fields, *bases, *own} if not name.startswith("_"))


def find(path):
    module, _, attributes = path.partition(":")
    found = importlib.import_module(module)
    for attribute in attributes.split("."):
        found = getattr(found, attribute)
    return found


def flags(command):
    return [flag for p in typer.main.get_command(app).commands[command].params for flag in p.opts]


def is_kept(old, new):
    """One may be added if it has a default, and one may come to take a keyword."""
    positional = [p for p in old if "POSITIONAL" in p]
    for before, now in zip(positional, [*new, *[""] * len(old)], strict=False):
        if before.endswith("POSITIONAL_ONLY"):  # whose name nobody could use
            if ("=" in before, "POSITIONAL" in now) != ("=" in now, True):
                return False
        elif now != before:
            return False
    keywords, rest = set(old) - set(positional), set(new[len(positional) :])
    return keywords <= rest and all("=" in p or "VAR_" in p for p in rest - keywords)


@each_release
def test_functions_keep_their_parameters(released):
    found = {path: parameters(find(path)) for path in released["functions"]}
    assert {p: new for p, new in found.items() if not is_kept(released["functions"][p], new)} == {}


@each_release
def test_classes_keep_their_members(released):
    lost = {path: set(old) - set(members(find(path))) for path, old in released["classes"].items()}
    assert {path: names for path, names in lost.items() if names} == {}


@each_release
def test_commands_keep_their_flags(released):
    for command, old in released["commands"].items():
        assert set(old) <= set(flags(command)), command


@each_release
def test_a_star_import_keeps_its_names(released):
    for path in (*released["functions"], *released["classes"]):
        module, _, name = path.partition(":")
        assert name.partition(".")[0] in importlib.import_module(module).__all__
