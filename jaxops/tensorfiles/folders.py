"""Names every tensor in a file or a folder, and every file that is left out."""

import functools
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from jaxops.tensorfiles import formats
from jaxops.tensorfiles.formats import SUFFIXES, Hints
from jaxops.tensorfiles.indexes import dumped_files, weight_map
from jaxops.tensorfiles.tensor import Tensor, Unreadable, blamed_on, natural

_INDEX = ".index.json"
_DUMP, _DUMPED = "dump.json", "dump_tensor_data"  # msprobe's list of calls, and their tensors
_BESIDE_A_DUMP = ("construct.json", "stack.json")


class Listing:
    """One side. In a folder a name starts with the file's path less its suffix, so formats may mix.

    The shards of a checkpoint count as the one file that their index is named for.
    """

    def __init__(self, root: Path, hints: Hints) -> None:
        self.root = root
        self.skipped: dict[str, str] = {}
        """Why, by the path from the root."""
        self.sources: dict[str, dict[str, Tensor]] = {}
        """The tensors of each file or checkpoint, by the start of their names."""
        self._hints = hints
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
        usable = []
        for path in paths:
            if why := _why_left_out(path):
                self.skipped[self._name(path)] = why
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
            prefix = stems[path] if counts[stems[path]] == 1 else whole[path]
            _merge(self.sources.setdefault(prefix, {}), tensors)

    def _read_each(self, paths: Iterable[Path]) -> dict[Path, dict[str, Tensor]]:
        found = {}
        for path in paths:
            try:
                found[path] = self._read(path)
            except Unreadable as error:
                self.skipped[self._name(path)] = str(error).removeprefix(f"{path}: ")
        return found

    def _read(self, path: Path) -> dict[str, Tensor]:
        if _is_index(path):
            return self._checkpoint(path)
        if not formats.is_pytorchs(path):
            return formats.tensors(path, self._hints)
        tensors, others = formats.pytorch_tensors(path, self._load)
        self.skipped |= {f"{self._name(path)}/{key}": "not a tensor" for key in others}
        return tensors

    def _checkpoint(self, index: Path) -> dict[str, Tensor]:
        with blamed_on(index):
            shard_of = weight_map(index.read_bytes())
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
                    self.skipped.setdefault(self._name(path), f"listed in {_DUMP}, but absent")
        if self.root.name == _DUMPED and (dump := self.root.parent / _DUMP).is_file():
            listed = (self.root / name for name in self._dumped(dump))
            place |= {path: (-1, i) for i, path in enumerate(listed) if path in place}
        return sorted(place, key=place.__getitem__)

    def _dumped(self, dump: Path) -> list[str]:
        try:
            return dumped_files(dump.read_bytes())
        except (ValueError, OSError) as error:
            self.skipped[self._name(dump)] = str(error)
            return []

    def _name(self, path: Path) -> str:
        inside = self.is_folder and path.parts[: len(self.root.parts)] == self.root.parts
        return "/".join(path.parts[len(self.root.parts) :]) if inside else path.name


def _is_index(path: Path) -> bool:
    return path.name.endswith(tuple(suffix + _INDEX for suffix in SUFFIXES))


def _why_left_out(path: Path) -> str:
    if not path.exists():
        return "a link to nothing"
    if path.name.startswith("._"):
        return "macOS metadata"
    if path.name == "training_args.bin":  # a pickle beside most of Hugging Face's checkpoints
        return "not a tensor file"
    known = path.suffix.lower() in SUFFIXES or _is_index(path) or path.name == _DUMP
    return "" if known else "not a tensor file"


def _merge(found: dict[str, Tensor], more: dict[str, Tensor]) -> None:
    for name, tensor in more.items():
        if found.setdefault(name, tensor) is not tensor:
            raise ValueError(
                f"{found[name].path} and {tensor.path} both hold {name}. Move one away"
            )


def _files(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Links are followed, but not round a cycle."""
    if (real := folder.resolve()) not in above:
        for path in sorted(folder.iterdir(), key=lambda path: (natural(path.name), path.name)):
            if path.is_dir():
                yield from _files(path, (*above, real))
            elif not (path.name in _BESIDE_A_DUMP and (folder / _DUMP).exists()):
                yield path
