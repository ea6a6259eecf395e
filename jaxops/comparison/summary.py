"""How a comparison prints: the verdict, the first misses, and the passes as a count."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxops.comparison.leaves import Leaf
from jaxops.reports.display import Cell, Finding, Mark, Report, Tone, counted, listed

_MARKS = {True: Mark("ok", Tone.GOOD), False: Mark("MISS", Tone.BAD)}
_FINDINGS = 5
_ROWS = 20
_FEW = 3  # passes that still get a row each


def summary(
    leaves: Mapping[str, Leaf], skipped: Mapping[str, str], unjudged: Sequence[str], every: bool
) -> Report:
    failed = [path for path, leaf in leaves.items() if not leaf.passed]
    passed = [path for path, leaf in leaves.items() if leaf.passed]
    scored = [path for path, leaf in leaves.items() if leaf.top1_agreement is not None]
    named = passed if every or len(passed) <= _FEW else [p for p in scored if leaves[p]][:_ROWS]
    shown = failed[: None if every else _ROWS]
    groups = [(path, [leaves[path]]) for path in shown + named]
    if rest := [leaves[path] for path in dict.fromkeys(passed).keys() - named]:
        more = "more " * (len(groups) > 0)
        groups.append((counted(len(rest), f"{more}leaf", f"{more}leaves"), rest))

    header = ["", "leaf", "dtype", "missed", "max abs", "max rel", "max ULP", "cosine"]
    header += ["top-1", "KL"] * bool(scored)
    rows = [[_MARKS[g[0].passed], name, *_cells(g)][: len(header)] for name, g in groups]
    if list(leaves) == [""]:  # a lone array needs no name
        header, rows = header[2:], [row[2:] for row in rows]
    findings = [_finding(path, leaves[path]) for path in failed[: None if every else _FINDINGS]]
    notes = [*_by_cann(leaves), *_skips(skipped, every)]
    if unjudged:
        notes.append("If such a file holds no results, name it with --ignore (ignore= in Python).")
    if len(findings) < len(failed):
        notes.append(
            f"{counted(len(failed) - len(findings), 'more leaf misses', 'more leaves miss')}. "
            "`table()` or --all gives each."
        )
    verdict, caveats = _verdict(leaves, failed, unjudged), list(_caveats(leaves))
    tone = Tone.BAD if failed or unjudged else Tone.UNSURE if caveats or not leaves else Tone.GOOD
    if unjudged:
        caveats.append(f"could not judge {listed(unjudged)}")
    blocking = set(unjudged)
    if harmless := [name for name in skipped if name not in blocking]:
        caveats.append(f"skipped {listed(harmless)}")
    return Report("; ".join([verdict, *caveats]) + ".", tone, findings, header, rows, notes)


def largest(leaves: Iterable[Leaf], name: str) -> float:
    """Of the leaves that were measured. It is NaN if one of them missed with nothing finite."""
    values = [(getattr(leaf, name), leaf.passed) for leaf in leaves if leaf.rule]
    kept = [x for x, passed in values if not (passed and math.isnan(x))]
    return float(np.max(kept)) if kept else math.nan


def _verdict(leaves: Mapping[str, Leaf], failed: list[str], unjudged: Sequence[str]) -> str:
    if not leaves:
        return "Nothing was compared"
    if not failed and unjudged:
        return f"INCOMPLETE: {counted(len(leaves), 'leaf', 'leaves')} passed"
    if not failed:
        rules = list(dict.fromkeys(str(leaf.rule) for leaf in leaves.values()))
        more = [counted(len(rules) - _FEW, "more rule")] * (len(rules) > _FEW)
        return "passed: " + "; ".join(rules[:_FEW] + more)
    if len(leaves) == 1:
        return "FAILED: actual misses golden"
    verb = "miss" if len(failed) > 1 else "misses"
    return f"FAILED: {len(failed):,} of {len(leaves):,} leaves {verb}"


def _caveats(leaves: Mapping[str, Leaf]) -> Iterator[str]:
    """Passes that say little."""
    weak = {
        "both sides are all NaN": lambda x: 0 < x.size == x.actual_nans == x.golden_nans,
        "the golden overflows the actual's dtype": lambda x: (
            x.actual_nans + x.actual_infs > x.golden_nans + x.golden_infs
        ),
        "one side is all zero": lambda x: math.isnan(x.cosine) and x.max_abs_error > 0,
    }
    for text, holds in weak.items():
        if paths := [path for path, leaf in leaves.items() if leaf.passed and holds(leaf)]:
            yield text + f" in {listed(paths)}" * (paths != [""])


def _by_cann(leaves: Mapping[str, Leaf]) -> Iterator[str]:
    if judged := [path for path, leaf in leaves.items() if leaf.cann_mixed is not None]:
        failed = [path for path in judged if not leaves[path].cann_mixed]
        verdict = f"fails {listed(failed)}" if failed else f"passes {listed(judged)}"
        yield f"CANN's own standard, cann-mixed, {verdict}."


def _skips(skipped: Mapping[str, str], every: bool) -> Iterator[str]:
    by_reason: dict[str, list[str]] = {}
    for name, why in skipped.items():
        by_reason.setdefault(why, []).append(name)
    for why, names in by_reason.items():
        yield f"{listed(names, len(names) if every else 8)}: {why}."


def _cells(leaves: Collection[Leaf]) -> list[Cell]:
    """The figures of a leaf, or the worst of several."""
    leaf, *others = leaves
    dtypes = {str(x.actual_dtype or x.golden_dtype) for x in leaves}
    dtype = dtypes.pop() if len(dtypes) == 1 else "mixed"
    if leaf.rule is None:
        return [dtype, "all", *[""] * 6]
    missed = f"{sum(x.mismatches for x in leaves)}/{sum(x.size for x in leaves)}"
    errors = [largest(leaves, name) for name in ("max_abs_error", "max_rel_error", "max_ulp")]
    cosine = np.fmin.reduce([x.cosine for x in leaves])
    if leaf.nonfinite_mismatches:  # the figures of the rest could look perfect
        *errors, cosine = [math.nan] * 4
    scores = ["", ""]
    if leaf.top1_agreement is not None and not others:
        scores = [f"{100 * leaf.top1_agreement:.6g}%", f"{leaf.kl_divergence:.3g}"]
    return [dtype, missed, *(f"{x:.3g}" for x in errors), f"{cosine:.6f}", *scores]


def _finding(path: str, leaf: Leaf) -> Finding:
    title = f"{path}: " * bool(path) + leaf.reason
    details = [f"paired with {leaf.actual_name}"] if leaf.actual_name else []
    details += [leaf.where] if leaf.where else []
    if leaf.worst_index is not None:
        place = f" at {list(leaf.worst_index)}" if leaf.worst_index else ""
        names = leaf.golden_dtype, leaf.actual_dtype
        golden, actual = (_digits(x, names) for x in (leaf.worst_golden, leaf.worst_actual))
        details.append(f"worst{place}: golden {golden}, actual {actual}")
    if leaf.nonfinite_mismatches and leaf.max_abs_error > 0:
        details.append(
            f"where both are finite: max abs {leaf.max_abs_error:.3g}, max ULP {leaf.max_ulp:.3g}"
        )
    return Finding(_MARKS[False], title, details=details)


def _digits(value: Any, names: tuple[str | None, ...]) -> str:
    """Enough digits to tell the two values apart."""
    if isinstance(value, float) and all(jnp.dtype(name).itemsize <= 4 for name in names):
        return str(np.float32(value))
    return str(value)
