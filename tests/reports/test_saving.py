"""Every file is replaced whole or not at all, and every older format is migrated."""

import contextlib
import errno
import json
import os
import resource
import stat
from dataclasses import dataclass

import jax.numpy as jnp
import pytest

import jaxops
from jaxops.reports.files import replacing
from jaxops.reports.stored import Stored
from tests.support import ROOT

STORED = ROOT / "tests/stored"


@contextlib.contextmanager
def room_for(size):
    """A write past `size` bytes fails, as on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def write(path, data=b"new"):
    with replacing(path) as file:
        file.write(data)


@pytest.mark.parametrize(
    "make",
    [
        lambda: jaxops.Comparison.load(STORED / "comparison-v1.json"),
        lambda: jaxops.Drift.load(STORED / "drift-v1.json"),
        lambda: jaxops.Explanation.load(STORED / "explanation-v1.json"),
        lambda: jaxops.Recording.load(STORED / "recording-v1.safetensors"),
        lambda: jaxops.adapt(jnp.negative)(jnp.float16(1)),
    ],
    ids=["comparison", "drift", "explanation", "recording", "plan"],
)
def test_a_save_that_fails_leaves_the_earlier_file(make, tmp_path):
    report, path = make(), tmp_path / "report"
    path.write_bytes(b"earlier" * 100)
    with pytest.raises(OSError, match="report") as caught, room_for(50):
        report.save(path)
    assert caught.value.errno == errno.EFBIG
    assert (path.read_bytes(), os.listdir(tmp_path)) == (b"earlier" * 100, ["report"])


def test_an_interrupted_write_makes_no_file(tmp_path):
    with pytest.raises(KeyboardInterrupt), replacing(tmp_path / "a"):
        raise KeyboardInterrupt
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize("exists", [True, False])
def test_a_link_stays_and_its_target_is_replaced(tmp_path, exists):
    link, target = tmp_path / "link", tmp_path / ("x" * 255)
    link.symlink_to(target.name)
    if exists:
        target.write_bytes(b"earlier")
    write(link)
    assert (link.is_symlink(), target.read_bytes()) == (True, b"new")


def test_permissions_are_the_old_files_or_else_the_usual(tmp_path):
    private, usual, new = (tmp_path / name for name in "abc")
    private.touch(0o600)
    usual.touch()
    write(private)
    write(new)
    assert (stat.S_IMODE(private.stat().st_mode), new.stat().st_mode) == (
        0o600,
        usual.stat().st_mode,
    )


def test_a_read_only_file_is_refused(tmp_path, monkeypatch):
    (path := tmp_path / "a").touch(0o444)
    if os.geteuid() == 0:  # whom no mode stops
        monkeypatch.setattr(os, "access", lambda *_: False)
    with pytest.raises(PermissionError):
        write(path)
    assert path.read_bytes() == b""


def test_a_pipe_and_an_open_descriptor_are_written_to(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write(pipe)
        assert reader.read() == b"new"
    with open(tmp_path / "log", "a+b", buffering=0) as log:
        log.write(b"earlier ")
        (tmp_path / "stdout").symlink_to(f"/dev/fd/{log.fileno()}")
        write(tmp_path / "stdout")
        log.seek(0)
        assert log.read() == b"earlier new"


def test_an_error_names_the_path_that_was_given(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent/a'"):
        write(tmp_path / "absent/a")
    with pytest.raises(IsADirectoryError):
        write(tmp_path)


@dataclass(frozen=True, repr=False)
class Length(Stored):
    _TOOL, _FORMAT = "measure", 3

    mm: float

    @classmethod
    def _migrated(cls, document, version):
        return {"cm": document["m"] * 100} if version == 1 else {"mm": document["cm"] * 10}


def test_each_older_format_is_migrated_in_turn(tmp_path):
    path = tmp_path / "a.json"
    for document in ({"format": 1, "m": 2}, {"format": 2, "cm": 200}, {"format": 3, "mm": 2000}):
        path.write_text(json.dumps(document))
        assert Length.load(path).mm == 2000
    for version, cause in ((1, "whole document"), (4, "Upgrade"), (0, "is 0"), (True, "is True")):
        path.write_text(json.dumps({"format": version}))
        with pytest.raises(ValueError, match=f"a.json: .*`measure`.*{cause}"):
            Length.load(path)
