"""Draw error against time from the recorded benchmark: `python -m scripts.plot`."""

import matplotlib.pyplot as plt

from scripts.manual import CORE, RESULTS, RIVALS, ROOT, SPECIAL

CEILING = 100  # greater errors are drawn here


def main() -> None:
    names = CORE + SPECIAL
    rows = -(-len(names) // 3)
    figure, panels = plt.subplots(
        rows, 3, figsize=(10, 1.4 * rows), sharex=True, sharey=True, layout="constrained"
    )
    for axes, name in zip(panels.flat, names, strict=False):
        for dtype in ("float32", "float64"):
            row = RESULTS["2^20"][f"{name} {dtype}"]
            for i, (rival, label) in enumerate(RIVALS.items()):
                if rival in row["ms"]:
                    point = row["ms"][rival], min(row["ulp"][rival], CEILING)
                    style = {"color": f"C{i}", "label": f"{label}, {dtype}", "zorder": 9 - i}
                    fill = "full" if dtype == "float32" else "none"
                    axes.loglog(*point, "os^D"[i], fillstyle=fill, **style)
        axes.set_title(name)
        axes.grid(alpha=0.3)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:g}")
    figure.supxlabel("milliseconds for 2^20 elements")
    figure.supylabel(f"worst error in ULP, drawn no higher than {CEILING}")
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    figure.savefig(ROOT / "docs" / "error-against-time.png", dpi=90)


if __name__ == "__main__":
    main()
