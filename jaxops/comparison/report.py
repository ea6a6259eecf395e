"""The result of a comparison: its figures and its stored form."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, Self

from jaxops.comparison.leaves import Leaf, Sample
from jaxops.comparison.summary import largest, summary
from jaxops.reports import plots
from jaxops.reports.display import Report, Reported, Shown
from jaxops.reports.stored import Document, Stored

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_OVERALL = ("passed", "mismatches", "max_abs_error", "max_rel_error", "max_ulp")


@dataclass(frozen=True)
class _Saved:
    leaves: dict[str, Leaf]
    skipped: dict[str, str] = field(default_factory=dict)
    unjudged: tuple[str, ...] = ()


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Stored):
    """What `compare` returns. It is true if it passed, and prints as a table.

    The errors are the largest of any leaf, over the pairs in which both values are finite.

    Attributes:
        leaves: The figures of each leaf, by its path as `jax.tree_util.keystr` spells it. A lone
            array has the path "".
        skipped: The files that were not compared, each with the reason.
        unjudged: Those of them that could hide a difference.
        passed: Whether there are leaves, every one passed, and nothing is unjudged.
        mismatches: The number of elements that miss, in all leaves.
        max_abs_error: The largest absolute error.
        max_rel_error: The largest error relative to the golden value.
        max_ulp: The largest error in ULPs of the actual result's dtype.

    >>> report = jaxops.compare({"w": jnp.ones(2)}, {"w": jnp.array([1.0, 1.5])})
    >>> isinstance(report, jaxops.Comparison), bool(report), report.max_abs_error
    (True, False, 0.5)
    >>> report.leaves["['w']"].worst_index
    (1,)

    Each leaf has these fields:

    - `passed`, `reason`, `rule`: The verdict, why it failed, and the limits that it was held to.
    - `golden_dtype`, `actual_dtype`, `golden_shape`, `actual_shape`: None for a side that lacks the
      leaf. `actual_name` is set if the names differ.
    - `size`, `mismatches`: The number of elements, and of those that miss.
    - `max_abs_error`, `mean_abs_error`, `rmse`: Of `abs(actual - golden)`.
    - `max_rel_error`, `mean_rel_error`: That error over `abs(golden)`. A golden of 0 counts as
      2^-23, or 2^-52 if either side is float64.
    - `max_ulp`, `mean_ulp`: That error over the spacing of the actual dtype at the golden.
    - `one_thousandth_ratio`, `five_thousandths_ratio`: The share of elements with a relative error
      below 0.001 and 0.005.
    - `cosine`: The cosine similarity. It is 1 if both sides are zero, and NaN if one is.
    - `golden_nans`, `golden_infs`, `actual_nans`, `actual_infs`: Counts. `nonfinite_mismatches`
      counts those that the other side lacks.
    - `worst_index`, `worst_golden`, `worst_actual`: The first non-finite mismatch, or else the
      element that is furthest past its limit.
    - `where`, `miss_box`: The pattern of the misses in words, and the start, stop and step on each
      axis of a box that holds them all. Above 2^18 misses, repeating runs are not looked for.
    - `top1_agreement`, `kl_divergence`: With `logits=True`, the share of rows with the same
      `argmax`, and the mean KL divergence from the golden's softmax, in nats. If some leaves have
      "logits" in their names, only those get them. They do not change the verdict.
    - `cann_mixed`: For golden data, whether CANN's own standard passes it.

    Errors have the precision of float64 without its limits of range. The names follow Huawei's
    msprobe, which differs in three ways: it measures ULP at a golden of 0 as if that were 1, takes
    norms below 2^-52 for zero, and ignores the sign of an infinity.
    """

    __module__ = "jaxops"
    _TOOL = "compare"
    _FORMAT = 1

    leaves: Mapping[str, Leaf]
    _samples: Mapping[str, Sample] = field(default_factory=dict)
    skipped: Mapping[str, str] = field(default_factory=dict)
    unjudged: tuple[str, ...] = ()

    @property
    def passed(self) -> bool:
        return bool(self.leaves) and all(self.leaves.values()) and not self.unjudged

    @property
    def mismatches(self) -> int:
        return sum(leaf.mismatches for leaf in self.leaves.values())

    @property
    def max_abs_error(self) -> float:
        return self._largest("max_abs_error")

    @property
    def max_rel_error(self) -> float:
        return self._largest("max_rel_error")

    @property
    def max_ulp(self) -> float:
        return self._largest("max_ulp")

    def _largest(self, name: str) -> float:
        return largest(self.leaves.values(), name)

    def __bool__(self) -> bool:
        return self.passed

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Comparison) and self.to_dict() == other.to_dict()

    def plot(self, path: str | None = None) -> Figure:
        """A histogram of the errors, and error against magnitude, of one leaf or of all.

        They show about 2,000 evenly spaced elements of a leaf, and its worst. Under them is a map
        of the misses of the first leaf that has any. Needs Matplotlib.
        """
        plots.pyplot()  # whose error names the extra
        from jaxops.comparison.plots import figure

        if path is not None and path not in self.leaves:
            raise ValueError(f"plot: there is no leaf {path!r}. Give a key of `leaves`.")
        paths = [p for p in self._samples if path in (None, p)]
        if not paths:
            raise ValueError(
                "plot: there are no elements to show. A loaded report has none, "
                "and nor has a leaf that is missing or differs in shape."
            )
        return figure({p: self.leaves[p] for p in paths}, self._samples)

    def to_dict(self) -> dict[str, Any]:
        """The stored form. JSON lacks them, so NaN and the infinities are strings."""
        return self._versioned()

    def _document(self) -> Document:
        leaves = {path: asdict(leaf) for path, leaf in self.leaves.items()}
        overall = {name: getattr(self, name) for name in _OVERALL}
        left_out = {"skipped": dict(self.skipped), "unjudged": self.unjudged}
        return {**overall, **left_out, "leaves": leaves}

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read what `save` or `jaxops compare --json` wrote."""
        saved = cls._read(_Saved, path)
        return cls(saved.leaves, skipped=saved.skipped, unjudged=saved.unjudged)

    def table(self) -> Reported:
        """The report with every leaf, where the printed one has the first misses and a count."""
        return Shown(self._report(every=True))

    def _report(self, every: bool = False) -> Report:
        return summary(self.leaves, self.skipped, self.unjudged, every)
