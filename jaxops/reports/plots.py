"""What the plots of reports share. Matplotlib is an extra: `jaxops[plot]`."""

import itertools
from collections.abc import Sequence
from typing import Any

from jaxops.reports.tables import printable


def pyplot() -> Any:
    try:
        import matplotlib.pyplot as plt
    except ModuleNotFoundError:
        raise ModuleNotFoundError("a plot needs Matplotlib: pip install 'jaxops[plot]'") from None
    return plt


def axes(given: Any) -> Any:
    """The caller's axes, or those of a new figure."""
    if given is not None:
        return given
    return pyplot().subplots(figsize=(8, 4), layout="constrained")[1]


def label(text: str) -> str:
    """A user's text, which Matplotlib must not read as a formula."""
    return printable(text).replace("$", r"\$")


def sections(ax: Any, paths: Sequence[str], most: int = 16) -> None:
    """Name the modules along the top, each where it begins, as deep as there is room for."""
    starts: dict[int, str] = {}
    for depth in range(1, max((path.count(".") + 2 for path in paths), default=1)):
        names = [".".join(path.split(".")[:depth]) for path in paths]
        named = [(i, name) for i, name in enumerate(names) if name]
        runs = dict(next(run) for _, run in itertools.groupby(named, lambda pair: pair[1]))
        if len(runs) > most and starts:
            break
        starts = runs
    shown: list[int] = []
    for start in starts:
        if not shown or start - shown[-1] >= len(paths) / (3 * most):
            shown.append(start)
    if shown:
        top = ax.secondary_xaxis("top")
        names = [label(starts[start]) for start in shown]
        top.set_xticks(shown, names, rotation=40, ha="left", rotation_mode="anchor", fontsize=8)


def legend(ax: Any) -> None:
    """Under the axes, where a long name takes no room from them."""
    ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.17), ncols=2, frameon=False)
    ax.spines[["top", "right"]].set_visible(False)
