"""Makes one report of named pairs of arrays, whether they are in memory or in files."""

import functools
import math
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from jaxops.comparison.blocked import Blocked
from jaxops.comparison.blocks import spans_processes
from jaxops.comparison.criteria import Criteria, Rule, cann_limits
from jaxops.comparison.leaves import Leaf, Sample, measured, unpaired
from jaxops.comparison.report import Comparison
from jaxops.comparison.scale import scale_of
from jaxops.comparison.tally import STACK, TINY, Progress, Tally, stacked, tally
from jaxops.comparison.workers import in_workers
from jaxops.reports.display import listed
from jaxops.tensorfiles.dtypes import native
from jaxops.tensorfiles.tensor import Tensor, release


@dataclass(frozen=True)
class Pair:
    """Two things with a dtype and a shape. A side that lacks the leaf is None."""

    golden: Any
    actual: Any
    criteria: Criteria
    inputs: Sequence[Any] = ()
    actual_name: str | None = None
    """What that side calls the leaf."""
    fault: str = ""
    """Why it cannot be measured, where the shapes do not tell."""
    by_cann: bool = False
    """Whether to add the verdict of CANN's own standard."""

    def rule(self, golden: Any, progress: Progress) -> Rule:
        """For the golden's values, whose scale a default `atol` follows."""
        dtypes = native(self.golden.dtype), native(self.actual.dtype)
        follows = self.criteria.follows_scale(*dtypes)
        return self.criteria.rule(*dtypes, scale_of(golden, progress) if follows else 1.0)

    @property
    def size(self) -> int:
        """How many elements are to be read."""
        return math.prod(self.golden.shape) if self.is_measurable else 0

    @property
    def is_measurable(self) -> bool:
        both = self.golden is not None and self.actual is not None
        return both and self.golden.shape == self.actual.shape and not self.fault


class Pairing(NamedTuple):
    """The pairs by name, and what was left out. The other two are as in `Comparison`."""

    pairs: Mapping[str, Pair]
    skipped: Mapping[str, str] = {}
    unjudged: Sequence[str] = ()


def judge(
    pairing: Pairing, progress: Progress = lambda _: None, plotted: bool = True
) -> Comparison:
    """Samples take some memory for each leaf, and are kept only if the report may be `plotted`."""
    pairs, skipped, unjudged = pairing
    if not pairs:
        reasons = listed(f"{name} ({why})" for name, why in skipped.items()) if skipped else ""
        cause = f"Skipped {reasons}" if reasons else "Neither side holds an array"
        raise ValueError(f"compare: nothing was compared. {cause}.")
    measurable = {name: pair for name, pair in _with_logits(pairs).items() if pair.is_measurable}
    leaves: dict[str, Leaf] = {}
    samples: dict[str, Sample] = {}
    for name, leaf, sample in _measured(measurable, progress):
        leaves[name] = leaf
        samples |= {name: sample} if plotted else {}
    by_cann = {
        name: Pair(pair.golden, pair.actual, Criteria(standard="cann-mixed"))
        for name, pair in measurable.items()
        if pair.by_cann and cann_limits(native(pair.actual.dtype))
    }
    for name, leaf, _ in _measured(by_cann, lambda _: None):
        leaves[name] = replace(leaves[name], cann_mixed=leaf.passed)
    for name, pair in pairs.items():
        if name not in leaves:
            leaves[name] = unpaired(pair.golden, pair.actual, pair.fault)
        if pair.actual_name not in (None, name):
            leaves[name] = replace(leaves[name], actual_name=pair.actual_name)
    return Comparison(
        {name: leaves[name] for name in pairs},
        {name: samples[name] for name in pairs if name in samples},
        dict(skipped),
        tuple(unjudged),
    )


def _measured(pairs: Mapping[str, Pair], progress: Progress) -> Iterator[tuple[str, Leaf, Sample]]:
    """In any order. Tiny pairs are stacked, if there are enough of a kind."""
    # Opening an archive reads its whole directory, so the current one of each side stays open.
    archives = functools.lru_cache(maxsize=2)(zipfile.ZipFile)

    def values(x: Any) -> Any:
        if isinstance(x, Blocked):
            return x.layout.unpack(np.asarray(values(x.stored)), x.shape)
        return x.mapped(archives) if isinstance(x, Tensor) else x

    def advance(arrays: Sequence[Any], count: int) -> None:
        progress(count)
        for x in arrays:
            release(x)

    def finished(name: str, g: Any, a: Any, rule: Rule, total: Tally) -> tuple[str, Leaf, Sample]:
        inputs, logits = map(values, pairs[name].inputs), pairs[name].criteria.logits
        read = functools.partial(advance, (g, a))
        return name, *measured(g, a, rule, total, inputs=inputs, logits=logits, progress=read)

    def together(names: list[str]) -> list[tuple[str, Leaf, Sample]]:
        # Copies, so that no file stays open.
        gs = [np.array(values(pairs[name].golden)) for name in names]
        as_ = [np.array(values(pairs[name].actual)) for name in names]
        rules = [pairs[name].rule(g, progress) for name, g in zip(names, gs, strict=True)]
        progress(sum(g.size for g in gs))
        return list(map(finished, names, gs, as_, rules, stacked(gs, as_, rules)))

    # Every rule comes first, so that a standard refuses a dtype now, not an hour in.
    kinds: dict[Any, list[str]] = {}
    for name, pair in pairs.items():
        g, a = pair.golden, pair.actual
        kind = g.dtype, a.dtype, pair.criteria.rule(native(g.dtype), native(a.dtype))
        tiny = 0 < pair.size <= TINY and not (spans_processes(g) or spans_processes(a))
        kinds.setdefault(kind if tiny else None, []).append(name)
    for shared, names in kinds.items():
        if shared and len(names) >= STACK:
            for start in range(0, len(names), STACK):
                yield from next(in_workers(together, [names[start : start + STACK]]))
            continue
        for name in names:
            g, a = values(pairs[name].golden), values(pairs[name].actual)
            read = functools.partial(advance, (g, a))
            rule = pairs[name].rule(g, read)
            yield finished(name, g, a, rule, tally(g, a, rule, read))


def _with_logits(pairs: Mapping[str, Pair]) -> dict[str, Pair]:
    """If some leaves are named as logits, the others are not taken for them."""
    named = {name for name in pairs if "logits" in name.lower()} or pairs
    return {
        name: replace(pair, criteria=replace(pair.criteria, logits=False))
        if pair.criteria.logits and name not in named
        else pair
        for name, pair in pairs.items()
    }
