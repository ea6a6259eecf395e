"""Makes one report of named pairs of arrays, whether they are in memory or in files."""

import dataclasses
import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from jaxops.comparison.blocked import Blocked, Choice, Layouts
from jaxops.comparison.blocks import spans_processes
from jaxops.comparison.criteria import Criteria, Rule
from jaxops.comparison.leaves import Leaf, Sample, measured, unpaired
from jaxops.comparison.names import Rename, partners
from jaxops.comparison.report import Comparison
from jaxops.comparison.tally import STACK, TINY, Tally, stacked, tally
from jaxops.comparison.workers import in_workers
from jaxops.core.blocked_formats import Layout, Shape
from jaxops.reports.display import listed
from jaxops.tensorfiles.dtypes import native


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

    @property
    def size(self) -> int:
        """How many elements are to be read."""
        return math.prod(self.golden.shape) if self.is_measurable else 0

    @property
    def is_measurable(self) -> bool:
        both = self.golden is not None and self.actual is not None
        return both and self.golden.shape == self.actual.shape and not self.fault


def by_name(
    goldens: Mapping[str, Any],
    actuals: Mapping[str, Any],
    criteria: Criteria,
    rename: Rename | None,
    inputs: Sequence[Any] = (),
) -> dict[str, Pair]:
    """In the golden's order, and then what it lacks."""
    partner = partners(goldens, actuals, rename)
    pairs = {
        name: Pair(x, actuals[partner[name]], criteria, inputs, partner[name])
        if name in partner
        else Pair(x, None, criteria)
        for name, x in goldens.items()
    }
    taken = set(partner.values())
    return pairs | {n: Pair(None, x, criteria) for n, x in actuals.items() if n not in taken}


class Storage(NamedTuple):
    """How the two sides of a pair store a tensor of this shape. A plain side has None."""

    golden: Layout | None
    actual: Layout | None
    shape: Shape

    def applied(self, pair: Pair) -> Pair:
        for side, layout in (("golden", self.golden), ("actual", self.actual)):
            if layout:
                stored = getattr(pair, side)
                layout = layout.sized(stored.dtype, stored.shape)
                pair = dataclasses.replace(pair, **{side: Blocked(stored, layout, self.shape)})  # type: ignore[arg-type]
                try:
                    layout.check(stored.shape, self.shape)
                except ValueError as error:
                    return dataclasses.replace(pair, fault=f"{side}: {error}")
        return pair


def storages(
    pairs: Mapping[str, Pair], asked: Sequence[Layouts | None], shape: Shape | None
) -> dict[str, Storage]:
    """For each pair with a blocked side. The shape is the plain side's, or else the one given."""
    choices, found = list(map(Choice, asked)), {}
    for name, pair in pairs.items():
        sides, named = (pair.golden, pair.actual), [choice.names(name) for choice in choices]
        if not any(named):
            continue
        plain = (x for x, blocked in zip(sides, named, strict=True) if not blocked)
        known = (x.shape for x in plain if x is not None and not getattr(x, "is_bare", False))
        paired, whole = all(x is not None for x in sides), next(known, shape)
        if whole is None and paired:
            raise ValueError(
                f"compare: neither side of {name or 'the tensor'} tells its shape without the "
                "padding. Give it with --shape (shape= in Python)."
            )
        golden, actual = (choice.of(name, whole or ()) for choice in choices)
        if paired and (golden or actual):
            found[name] = Storage(golden, actual, whole or ())
    for choice in choices:
        choice.require_used("compare", listed(name or "one without a name" for name in pairs))
    return found


class Reader:
    """Gets at the values of what a `Pair` holds. Here that is already an array."""

    keeps_samples = True

    def read(self, x: Any) -> Any:
        return x

    def values(self, x: Any) -> Any:
        """What `read` gives, or a copy of it in plain order if it is blocked."""
        if not isinstance(x, Blocked):
            return self.read(x)
        return x.layout.unpack(np.asarray(self.read(x.stored)), x.shape)

    def advance(self, arrays: Sequence[Any], count: int) -> None:
        """Called after each block of the arrays, with how many elements it has added."""


def judge(
    pairs: Mapping[str, Pair], reader: Reader, skipped: Mapping[str, str] | None = None
) -> Comparison:
    if not pairs:
        reasons = listed(f"{name} ({why})" for name, why in skipped.items()) if skipped else ""
        cause = f"Skipped {reasons}" if reasons else "Neither side holds an array"
        raise ValueError(f"compare: nothing was compared. {cause}.")
    # Every rule comes first, so that a standard refuses a dtype now, not an hour in.
    jobs = [
        _Job(name, pair, pair.criteria.rule(native(pair.golden.dtype), native(pair.actual.dtype)))
        for name, pair in zip(pairs, _with_logits(pairs), strict=True)
        if pair.is_measurable
    ]
    results: dict[str, tuple[Leaf, Sample]] = {}
    for name, leaf, sample in _measured(jobs, reader):
        results[name] = leaf, sample if reader.keeps_samples else Sample([], None)
    leaves = {}
    for name, pair in pairs.items():
        leaf = results[name][0] if name in results else unpaired(pair.golden, pair.actual)
        leaf = dataclasses.replace(leaf, reason=pair.fault) if pair.fault else leaf
        renamed = pair.actual_name not in (None, name)
        leaves[name] = dataclasses.replace(leaf, actual_name=pair.actual_name) if renamed else leaf
    samples = {name: results[name][1] for name in pairs if name in results}
    return Comparison(leaves, samples if reader.keeps_samples else {}, dict(skipped or {}))


class _Job(NamedTuple):
    name: str
    pair: Pair
    rule: Rule


def _measured(jobs: list[_Job], reader: Reader) -> Iterator[tuple[str, Leaf, Sample]]:
    """In any order. Tiny pairs are stacked, if there are enough of a kind."""

    def finished(job: _Job, arrays: Sequence[Any], total: Tally) -> tuple[str, Leaf, Sample]:
        return job.name, *measured(
            arrays[0],
            arrays[1],
            job.rule,
            total,
            inputs=map(reader.values, job.pair.inputs),
            logits=job.pair.criteria.logits,
            progress=functools.partial(reader.advance, arrays),
        )

    def together(stack: list[_Job]) -> list[tuple[str, Leaf, Sample]]:
        # Copies, so that no file stays open.
        arrays = [
            (np.array(reader.values(pair.golden)), np.array(reader.values(pair.actual)))
            for _, pair, _ in stack
        ]
        reader.advance((), sum(golden.size for golden, _ in arrays))
        return list(map(finished, stack, arrays, stacked(arrays, stack[0].rule)))

    kinds: dict[Any, list[_Job]] = {}
    for job in jobs:
        g, a = job.pair.golden, job.pair.actual
        tiny = 0 < job.pair.size <= TINY and not (spans_processes(g) or spans_processes(a))
        kinds.setdefault((g.dtype, a.dtype, job.rule) if tiny else None, []).append(job)
    for kind, alike in kinds.items():
        if kind and len(alike) >= STACK:
            for start in range(0, len(alike), STACK):
                yield from next(in_workers(together, [alike[start : start + STACK]]))
            continue
        for job in alike:
            arrays = reader.values(job.pair.golden), reader.values(job.pair.actual)
            progress = functools.partial(reader.advance, arrays)
            yield finished(job, arrays, tally(*arrays, job.rule, progress))


def _with_logits(pairs: Mapping[str, Pair]) -> list[Pair]:
    """If some leaves are named as logits, the others are not taken for them."""
    named = {name for name in pairs if "logits" in name.lower()} or pairs
    return [
        dataclasses.replace(pair, criteria=dataclasses.replace(pair.criteria, logits=False))
        if pair.criteria.logits and name not in named
        else pair
        for name, pair in pairs.items()
    ]
