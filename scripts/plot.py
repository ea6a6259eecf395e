"""Draw the suite's speed-ups from the recorded benchmark: `python -m scripts.plot`."""

import matplotlib.pyplot as plt
import numpy as np

from scripts.manual import ROOT
from scripts.timings import JAX, mean, speeds


def main() -> None:
    ratios = speeds("headline")
    names = sorted(ratios, key=ratios.__getitem__, reverse=True)
    places = np.append(np.arange(len(names)), len(names) + 0.5)
    figure, axes = plt.subplots(figsize=(8, 6.6), layout="constrained")
    ends = np.round([*(ratios[name] for name in names), mean(ratios)], 2)
    # The bars start at JAX's speed, so a loss points left.
    bars = axes.barh(places, ends - 1, height=0.7, left=1, color="#1f5f99")
    axes.bar_label(bars, [f"{end:.2f}x" for end in ends], padding=4)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log", base=2)
    axes.set_xlim(0.8 * min(ends), 1.3 * max(ends))
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_yticks(places, [*names, "geometric mean"])
    axes.get_yticklabels()[-1].set_fontweight("bold")
    axes.set(ylim=(places[-1] + 0.8, -0.8), axisbelow=True)
    axes.set_title(f"Speed under jaxops.accelerate, against plain {JAX}", loc="left")
    axes.grid(axis="x", alpha=0.3)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.tick_params(left=False)
    figure.savefig(ROOT / "docs" / "reference" / "suite.png", dpi=100)


if __name__ == "__main__":
    main()
