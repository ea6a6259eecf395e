"""Names every tensor in a file or a folder, and every file that is left out."""

import filecmp
import functools
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from jaxops.tensorfiles import ascend, formats, indexes
from jaxops.tensorfiles.formats import SUFFIXES, Hints
from jaxops.tensorfiles.tensor import NoTensors, Tensor, Unreadable, blamed_on, natural

_INDEX = ".index.json"
_DUMP, _DUMPED = "dump.json", "dump_tensor_data"  # msprobe's list of calls, and their tensors
_MAPPING = "mapping.csv"  # the names that were too long for a file
# What systems and tools leave in a folder. The last is a pickle of Hugging Face's trainer.
_CLUTTER = (
    *(".DS_Store", "._*", "__MACOSX", "Thumbs.db", "desktop.ini", ".nfs*", ".jaxops-*"),
    *(".git", ".gitattributes", ".gitignore", ".gitkeep", ".cache", ".ipynb_checkpoints"),
    *("__pycache__", "training_args.bin"),
)
# Files that only describe the tensors of a dump, each with what shows that the dump is there.
_COMPANIONS = {"construct.json": _DUMP, "stack.json": _DUMP, "statistic.csv": "*/*/outtensor*.bin"}


class Skip(NamedTuple):
    """Something that was not read as tensors."""

    why: str
    content: Path | str | None = None
    """The file or the value, if it is sound, so that an equal one on the other side settles it."""

    def equals(self, other: "Skip") -> bool:
        if isinstance(self.content, Path) and isinstance(other.content, Path):
            with blamed_on(self.content):
                filecmp.clear_cache()  # it goes by sizes and times
                return filecmp.cmp(self.content, other.content, shallow=False)
        return self.content is not None and self.content == other.content


def matches(name: str, patterns: Iterable[str]) -> bool:
    """Whether a shell pattern fits a path from the root, or some whole parts of that path."""
    parts = name.split("/")
    runs = ["/".join(parts[i:j]) for j in range(len(parts) + 1) for i in range(j)]
    return any(run == p or fnmatchcase(run, p) for p in map(_trimmed, patterns) for run in runs)


def _trimmed(pattern: str) -> str:
    return pattern.removeprefix("./").rstrip("/")


def is_clutter(path: Path) -> bool:
    if any(fnmatchcase(path.name, pattern) for pattern in _CLUTTER):
        return True
    return path.name in _COMPANIONS and any(path.parent.glob(_COMPANIONS[path.name]))


class Listing:
    """One side. In a folder a name starts with the file's path less its suffix, so formats may mix.

    The shards of a checkpoint count as the one file that their index is named for.
    """

    def __init__(self, root: Path, hints: Hints, ignore: Sequence[str] = ()) -> None:
        self.root = root
        self.skipped: dict[str, Skip] = {}
        """By the path from the root. It has the files that `ignore` names too."""
        self.sources: dict[str, dict[str, Tensor]] = {}
        """The tensors of each file or checkpoint, by the start of their names."""
        self._hints, self._ignore = hints, ignore
        self._long_names: dict[Path, str] = {}
        self._load = functools.lru_cache(maxsize=2)(formats.saved_by_pytorch)
        with blamed_on(root):
            self.is_folder = root.is_dir()
            paths = list(_files(root)) if self.is_folder else []
        if self.is_folder:
            self._read_folder(paths)
        else:
            self.sources[""] = self._read(root)

    def named(self, beside_a_file: bool) -> dict[str, Tensor]:
        """Beside a file, a folder with one archive or checkpoint stands for that."""
        first, *others = self.sources.values() or [{}]
        if beside_a_file and not others and "" not in first:
            return first
        found: dict[str, Tensor] = {}
        for prefix, tensors in self.sources.items():
            _merge(found, {"/".join(filter(None, (prefix, k))): x for k, x in tensors.items()})
        return found

    def _read_folder(self, paths: list[Path]) -> None:
        mappings = {path for path in paths if path.name == _MAPPING and self._read_mapping(path)}
        usable = []
        for path in (path for path in paths if path not in mappings):
            if self._ignore and matches(self._name(path), self._ignore):
                self.skipped[self._name(path)] = Skip("ignored")
            elif not os.path.exists(path):
                self.skipped[self._name(path)] = Skip("a link to nothing")
            else:
                usable.append(path)
        checkpoints = self._read_each(filter(_is_index, usable))
        shards = {x.path for tensors in checkpoints.values() for x in tensors.values()}
        order = self._in_execution_order([path for path in usable if path not in shards])
        read = checkpoints | self._read_each(path for path in order if not _is_index(path))
        found = {path: read[path] for path in order if path in read}
        whole = {path: self._name(path).removesuffix(_INDEX) for path in found}
        stems = {path: name.rpartition(".")[0] for path, name in whole.items()}
        counts = Counter(stems.values())
        for path, tensors in found.items():
            if "" not in tensors and ascend.is_operator_dump(path):
                # As msaccucmp names the .npy files that it makes of one.
                for slot, x in tensors.items():
                    _merge(self.sources.setdefault(f"{whole[path]}.{slot}", {}), {"": x})
            else:
                prefix = stems[path] if counts[stems[path]] == 1 else whole[path]
                _merge(self.sources.setdefault(prefix, {}), tensors)

    def _read_mapping(self, path: Path) -> bool:
        try:
            names = indexes.long_names(path.read_bytes()) if path.is_file() else {}
        except (ValueError, OSError):  # some other table
            return False
        self._long_names |= {path.parent / short: name for short, name in names.items()}
        return bool(names)

    def _read_each(self, paths: Iterable[Path]) -> dict[Path, dict[str, Tensor]]:
        found = {}
        for path in paths:
            try:
                found[path] = self._read(path)
            except Unreadable as error:
                content = path if isinstance(error, NoTensors) else None
                self.skipped[self._name(path)] = Skip(str(error).removeprefix(f"{path}: "), content)
        return found

    def _read(self, path: Path) -> dict[str, Tensor]:
        if _is_index(path):
            return self._checkpoint(path)
        if not formats.is_pytorchs(path):
            return formats.tensors(path, self._hints)
        tensors, others = formats.pytorch_tensors(path, self._load)
        start = f"{self._name(path)}/" if self.is_folder else ""
        self.skipped |= {start + key: Skip("not a tensor", text) for key, text in others.items()}
        return tensors

    def _checkpoint(self, index: Path) -> dict[str, Tensor]:
        with blamed_on(index):
            shard_of = indexes.weight_map(index.read_bytes())
            found: dict[str, Tensor] = {}
            for shard in dict.fromkeys(shard_of.values()):
                if _is_index(path := index.parent / shard):
                    raise ValueError(f"its shard {shard} is an index")
                _merge(found, self._read(path))
            if absent := next((name for name in shard_of if name not in found), None):
                raise ValueError(f"{shard_of[absent]} lacks {absent}. Copy the checkpoint again")
        return {name: found[name] for name in sorted(found, key=natural)}

    def _in_execution_order(self, paths: list[Path]) -> list[Path]:
        """The tensors of an msprobe dump go as its `dump.json` lists them."""
        place = {path: (i, 0) for i, path in enumerate(paths)}
        for dump in (path for path in paths if path.name == _DUMP):
            start = place.pop(dump)[0]
            for i, name in enumerate(self._dumped(dump)):
                if (path := dump.parent / _DUMPED / name) in place:
                    place[path] = start, i
                else:
                    absent = Skip(f"listed in {_DUMP}, but absent")
                    self.skipped.setdefault(self._name(path), absent)
        if self.root.name == _DUMPED and (dump := self.root.parent / _DUMP).is_file():
            listed = (self.root / name for name in self._dumped(dump))
            place |= {path: (-1, i) for i, path in enumerate(listed) if path in place}
        return sorted(place, key=place.__getitem__)

    def _dumped(self, dump: Path) -> list[str]:
        try:
            return indexes.dumped_files(dump.read_bytes())
        except (ValueError, OSError) as error:
            self.skipped[self._name(dump)] = Skip(str(error), dump)
            return []

    def _name(self, path: Path) -> str:
        inside = self.is_folder and path.parts[: len(self.root.parts)] == self.root.parts
        folders = path.parts[len(self.root.parts) : -1] if inside else ()
        return "/".join([*folders, self._long_names.get(path, path.name)])


def _is_index(path: Path) -> bool:
    return path.name.endswith(tuple(suffix + _INDEX for suffix in SUFFIXES))


def _merge(found: dict[str, Tensor], more: dict[str, Tensor]) -> None:
    for name, tensor in more.items():
        if found.setdefault(name, tensor) is not tensor:
            raise ValueError(
                f"{found[name].path} and {tensor.path} both hold {name}. Move one away"
            )


def _files(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Without clutter. Links are followed, but not round a cycle."""
    if (real := folder.resolve()) not in above:
        for path in sorted(folder.iterdir(), key=lambda path: (natural(path.name), path.name)):
            if not is_clutter(path):
                yield from _files(path, (*above, real)) if path.is_dir() else [path]
