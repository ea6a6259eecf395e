"""The figure of a comparison."""

import math
from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np
from matplotlib import pyplot as plt
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from jaxops.comparison.leaves import Leaf, Sample
from jaxops.comparison.tally import errors_of
from jaxops.reports.plots import label
from jaxops.tensorfiles.dtypes import is_inexact

_NAMED = 6  # leaves with a colour of their own; the rest share grey


def figure(leaves: Mapping[str, Leaf], samples: Mapping[str, Sample]) -> Figure:
    located = ((path, samples[path].misses) for path in leaves)
    mapped = next(((path, misses) for path, misses in located if misses is not None), None)
    rows: Any = [["ulp", "size"], ["map", "map"]] if mapped else [["ulp", "size"]]
    drawing, axes = plt.subplot_mosaic(
        rows,
        figsize=(10, 6.2 if mapped else 3.8),
        height_ratios=(3, 2)[: len(rows)],
        layout="constrained",
    )
    errors = {path: np.concatenate([np.empty((0, 2)), *samples[path].errors]) for path in leaves}
    _draw_errors(drawing, axes["ulp"], axes["size"], {p: (leaves[p], errors[p]) for p in leaves})
    if mapped:
        _draw_map(axes["map"], mapped[0], leaves[mapped[0]], mapped[1])
    return drawing


def _draw_map(ax: Any, path: str, leaf: Leaf, misses: np.ndarray) -> None:
    *leading, width = leaf.golden_shape or (1,)
    ax.imshow(
        misses,
        ListedColormap(["0.94", "#cf222e"]),
        vmin=0,
        vmax=1,
        aspect="auto",
        interpolation="nearest",
        extent=(-0.5, width - 0.5, math.prod(leading) - 0.5, -0.5),
    )
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    title = "misses" + f" of {path}" * bool(path) + f": {leaf.where}" * bool(leaf.where)
    ax.set_title(label(title), size=10, wrap=True)
    flattened = f"axes 0 to {len(leading) - 1}, flattened"
    ax.set(xlabel=f"axis {len(leading)}", ylabel=flattened if leading[1:] else "axis 0")
    ax.yaxis.set_visible(bool(leading))


def _draw_errors(
    drawing: Figure, left: Any, right: Any, leaves: Mapping[str, tuple[Leaf, np.ndarray]]
) -> None:
    """The axes hold logarithms, since Matplotlib's own scale overflows on the range of float64."""
    order = sorted(leaves, key=lambda path: (leaves[path][0].passed, -leaves[path][0].max_ulp))
    groups = [(path, f"C{i}", [leaves[path]]) for i, path in enumerate(order[:_NAMED])]
    if rest := order[_NAMED:]:
        groups.append((f"{len(rest)} more", "0.7", [leaves[path] for path in rest]))

    histograms, legend = [], []
    for name, colour, members in groups:
        points = np.concatenate([_logarithms(leaf, sample) for leaf, sample in members])
        histograms.append(points[np.isfinite(points[:, 2]), 2])
        layer = 1 if colour == "0.7" else 2
        dots = right.scatter(*points[:, :2].T, s=6, color=colour, alpha=0.6, lw=0, zorder=layer)
        if name:
            legend.append((dots, label(name)))
    if any(map(len, histograms)):
        left.hist(histograms, bins=40, stacked=True, color=[colour for _, colour, _ in groups])

    worst = leaves[order[0]][0]
    if worst.worst_index is not None:
        pair = (np.array([x]) for x in (worst.worst_golden, worst.worst_actual))
        point = _logarithms(worst, errors_of(*pair))[0, :2]
        if np.isfinite(point).all():
            legend.append((right.scatter(*point, marker="x", color="black", zorder=3), "worst"))
    rules = {leaf.rule for leaf, _ in leaves.values()}
    if len(rules) == 1 and (rule := rules.pop()):
        if rule.kind == "ulp" and rule.bound:
            legend.append((left.axvline(np.log10(rule.bound), color="black", ls="--"), "limit"))
        elif rule.rtol or rule.atol:
            low, high = right.get_xlim()
            x = np.linspace(low, high, 200)
            with np.errstate(all="ignore"):
                limit = np.log10(rule.atol + rule.rtol * 10**x)
            legend.append((right.plot(x, limit, "k--", lw=1)[0], "tolerance"))

    errors = np.concatenate([sample[:, 1] for _, sample in leaves.values()])
    total = sum(leaf.size for leaf, _ in leaves.values())
    exact = np.count_nonzero(errors == 0)
    drawing.suptitle(
        f"{errors.size:,} of {total:,} elements, of which {exact:,} are exact", size=10
    )
    left.set(xlabel="error in ULP", ylabel="elements")
    right.set(xlabel="magnitude of the golden", ylabel="absolute error")
    for axis in (left.xaxis, right.xaxis, right.yaxis):
        _label_powers(axis)
    if legend:
        drawing.legend(*zip(*legend, strict=True), loc="outside right center", frameon=False)


def _logarithms(leaf: Leaf, sample: np.ndarray) -> np.ndarray:
    """Of the magnitude, the absolute error and the error in ULP."""
    dtype, unit = jnp.dtype((leaf.rule and leaf.rule.computed_in) or leaf.actual_dtype), 0.0
    with np.errstate(all="ignore"):
        size, error = np.log10(sample).T
        if is_inexact(dtype):
            info = jnp.finfo(dtype)
            binade = np.frexp(np.maximum(sample[:, 0], float(info.tiny)))[1] - 1
            unit = (binade - info.nmant) * np.log10(2)
    return np.stack([size, error, error - unit], axis=1)


def _label_powers(axis: Any) -> None:
    is_narrow = np.ptp(axis.get_view_interval()) < 2  # and so has long labels
    axis.get_major_locator().set_params(integer=True, nbins=4 if is_narrow else 7)
    axis.set_major_formatter(lambda x, _: f"$10^{{{x:.0f}}}$" if x % 1 == 0 else f"{10**x:.3g}")
