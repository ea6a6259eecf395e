"""What a caller says of the two sides, and the pairs of arrays that follow from it."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from jaxops.comparison.blocked import Blocked, Choice, Layouts
from jaxops.comparison.criteria import Criteria
from jaxops.comparison.pairs import Pair
from jaxops.core.blocked_formats import Layout, Shape
from jaxops.reports.display import listed
from jaxops.tensorfiles.dtypes import dtype_of
from jaxops.tensorfiles.formats import Hints
from jaxops.tensorfiles.tensor import is_bare
from jaxops.tools.compare.names import Rename, partners


@dataclass(frozen=True, kw_only=True)
class Options:
    """The keywords of `compare`."""

    criteria: Criteria
    rename: Rename | None
    layout: Layouts | None
    golden_layout: Layouts | None
    shape: Shape | None
    dtype: Any
    golden_dtype: Any
    ignore: Sequence[str]
    inputs: Sequence[Any] | None = None

    @property
    def hints(self) -> list[Hints]:
        """For the golden's files and the actual's."""
        given = self.dtype if self.golden_dtype is None else self.golden_dtype, self.dtype
        return [Hints(None if x is None else dtype_of(x), self.shape, str(x)) for x in given]


def by_name(
    goldens: Mapping[str, Any],
    actuals: Mapping[str, Any],
    options: Options,
    varying: Rename | None = None,
) -> dict[str, Pair]:
    """In the golden's order, and then what it lacks."""
    criteria, partner = options.criteria, partners(goldens, actuals, options.rename, varying)
    pairs = {
        name: Pair(x, actuals[partner[name]], criteria, options.inputs or (), partner[name])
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


def storages(pairs: Mapping[str, Pair], options: Options) -> dict[str, Storage]:
    """For each pair with a blocked side. The shape is the plain side's, or else the one given."""
    choices, found = [Choice(options.golden_layout), Choice(options.layout)], {}
    for name, pair in pairs.items():
        sides, named = (pair.golden, pair.actual), [choice.names(name) for choice in choices]
        if not any(named):
            continue
        plain = (x for x, blocked in zip(sides, named, strict=True) if not blocked)
        known = (x.shape for x in plain if x is not None and not is_bare(x))
        paired, whole = all(x is not None for x in sides), next(known, options.shape)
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
