"""Pairs the tensors of files and folders. Every header is checked before any data is read."""

import dataclasses
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jaxops.comparison.pairs import Pairing
from jaxops.tensorfiles import ascend, formats
from jaxops.tensorfiles.folders import Listing, Skip, matches
from jaxops.tensorfiles.formats import SUFFIXES, Hints
from jaxops.tensorfiles.tensor import blamed_on, is_bare
from jaxops.tools.compare.names import partners
from jaxops.tools.compare.pairing import Options, by_name, storages


def paired(
    golden: Path | dict[str, Any], actual: Path | dict[str, Any], options: Options
) -> Pairing:
    """A side is a file, a folder, or arrays by the names that a file would give them."""
    hints, sides = options.hints, (golden, actual)
    folders = [isinstance(side, Path) and side.is_dir() for side in sides]
    (goldens, golden_skips), (actuals, actual_skips) = (
        _listed(side, hint, options, not beside_a_folder) if isinstance(side, Path) else (side, {})
        for side, hint, beside_a_folder in zip(sides, hints, folders[::-1], strict=True)
    )
    if ("" in goldens) != ("" in actuals):  # a nameless tensor takes the name of its partner
        side, named = (actual, actuals) if "" in goldens else (golden, goldens)
        if len(named) != 1:
            raise ValueError(
                f"{side if isinstance(side, Path) else 'compare: one side'} holds {len(named)} "
                "tensors, and the other side one without a name. "
                "Give two folders or archives, or two single tensors"
            )
        goldens, actuals = (dict(zip(named, x.values(), strict=True)) for x in (goldens, actuals))

    pairs, named_pairs = {}, by_name(goldens, actuals, options, ascend.VARYING)
    blocked = storages(named_pairs, options)
    for name, pair in named_pairs.items():
        g, a = pair.golden, pair.actual
        if options.shape is None and all(is_bare(x) and not x.nbytes for x in (g, a)):
            file = name + a.path.suffix if name else a.path.name
            actual_skips[file] = Skip("0 bytes on both sides, and no --shape")
            continue
        storage = blocked.get(name)
        g, a = (
            _flat(g, hints[0]) if storage and storage.golden else _described(g, hints[0], a),
            _flat(a, hints[1]) if storage and storage.actual else _described(a, hints[1], g),
        )
        pair = dataclasses.replace(pair, golden=g, actual=a)
        pairs[name] = storage.applied(pair) if storage else pair
    return Pairing(pairs, *_left_out(golden_skips, actual_skips, options))


def _listed(
    root: Path, hints: Hints, options: Options, beside_a_file: bool
) -> tuple[dict[str, Any], dict[str, Skip]]:
    listing = Listing(root, hints, options.ignore)
    if found := listing.named(beside_a_file):
        return found, listing.skipped
    one_for_each_reason = {skip.why: name for name, skip in reversed(listing.skipped.items())}
    skipped = "".join(f" Skipped {name}: {why}." for why, name in one_for_each_reason.items())
    raise ValueError(
        f"{root}: holds no tensors, so nothing was compared.{skipped} "
        f"The file types are {', '.join(SUFFIXES)}, and Ascend's dumps"
    )


def _left_out(
    golden: Mapping[str, Skip], actual: Mapping[str, Skip], options: Options
) -> tuple[dict[str, str], list[str]]:
    """Why each was skipped, and those that could hide a difference."""
    partner = partners(golden, actual, options.rename, ascend.VARYING)
    taken, skipped, unjudged = set(partner.values()), {}, []
    for name, skip in {**{n: x for n, x in actual.items() if n not in taken}, **golden}.items():
        if matches(name, options.ignore) or matches(partner.get(name, ""), options.ignore):
            skipped[name] = "ignored"
        elif name in partner and skip.equals(actual[partner[name]]):
            skipped[name] = f"{skip.why}, and the same on both sides"
        else:
            detail = "the two sides differ" if name in partner else "only one side has it"
            skipped[name] = skip.why + f", and {detail}" * (skip.content is not None)
            unjudged.append(name)
    return skipped, unjudged


def _described(x: Any, hints: Hints, partner: Any) -> Any:
    """A file without a header takes its partner's shape, if it has as many elements."""
    if not is_bare(x) or partner is None:  # one that is unpaired stays bytes
        return x
    if (named := ascend.dtype_named_by(x.path)) is not None:
        hints = Hints(named, hints.shape)
    with blamed_on(x.path):
        if hints.shape is None and not is_bare(partner):
            count = math.prod(partner.shape)
            hints.refuse_c_reading(x.nbytes, count)
            if hints.dtype is not None and count * hints.dtype.itemsize == x.nbytes:
                hints = dataclasses.replace(hints, shape=partner.shape)
        return formats.raw(x.path, x.nbytes, hints)


def _flat(x: Any, hints: Hints) -> Any:
    return _described(x, dataclasses.replace(hints, shape=None), x)
