"""Draw error against time from the recorded benchmark: `python -m scripts.plot`."""

import matplotlib.pyplot as plt

from scripts.manual import CORE, RESULTS, RIVALS, ROOT, SPECIAL

CEILING = 1e3  # greater errors are drawn here


def main() -> None:
    figure, panels = plt.subplots(2, 1, figsize=(10, 11), layout="constrained")
    for axes, dtype in zip(panels, ("float32", "float64"), strict=True):
        rows = {name: RESULTS["2^20"][f"{name} {dtype}"] for name in CORE + SPECIAL}
        for (rival, label), marker in zip(RIVALS.items(), "os^D", strict=True):
            points = {
                name: (row["ms"][rival], min(row["ulp"][rival], CEILING))
                for name, row in rows.items()
                if rival in row["ms"]
            }
            drawn = axes.scatter(
                *zip(*points.values(), strict=True), 18, marker=marker, label=label
            )
            for name, point in points.items():
                if point[1] > 1.2:  # the rest are too close to label
                    style = {"fontsize": 7, "color": drawn.get_facecolor()[0]}
                    axes.annotate(name, point, (3, 2), textcoords="offset points", **style)
        axes.set(xscale="log", yscale="log", title=dtype)
        axes.set(xlabel="milliseconds for 2^20 elements", ylabel="worst error in ULP, up to 1,000")
    panels[0].legend()
    figure.savefig(ROOT / "docs" / "error-against-time.png", dpi=90)


if __name__ == "__main__":
    main()
