"""The README's summary of the benchmarks."""

import textwrap
from collections import Counter
from statistics import median

from scripts.observations import cases, score
from scripts.timings import JAX, PEERS, RESULTS, group_speeds, mean, slowdowns, speeds


def headline() -> str:
    items = (_programs(), _faults(), _chips(), _ops())
    return "\n".join(
        textwrap.fill(f"- {item}", 110, subsequent_indent="  ", break_on_hyphens=False)
        for item in items
    )


def _programs() -> str:
    unseen, tuned = speeds("unseen"), speeds("headline")
    first = slowdowns("unseen", times="first call ms")
    return (
        f"**Speed.** Under `accelerate`, {len(unseen)} programs that we never tuned on run "
        f"**{mean(unseen):.2f} times** as fast as on {JAX}, by geometric mean. They use "
        f"libraries such as BlackJAX, diffrax and Flax. The median is "
        f"{median(unseen.values()):.2f}, the best {max(unseen.values()):.2f} and the worst "
        f"{min(unseen.values()):.2f}, and the first call takes {mean(first):.2f} times as long. "
        f"The {len(tuned)} programs that we did tune on gain {mean(tuned):.2f} times."
    )


def _faults() -> str:
    def total(tool: str) -> Counter[str]:
        rows = (row for name, row in RESULTS["faults"].items() if f"held-out, {tool}" in name)
        return sum(map(Counter, rows), Counter())

    drift, diverge = total("drift"), total("diverge")
    both = drift + diverge
    return (
        "**Faults.** We planted faults in three pretrained models that the tools were not tuned "
        f"on. Of those well above the rounding error, `drift` found **{drift['found']} of "
        f"{drift['must find']}**, and `diverge` named the right layer for **{diverge['placed']} "
        f"of {diverge['must place']}**. There were {both['false alarms']} false alarms in "
        f"{both['sound']} sound runs."
    )


def _chips() -> str:
    return (
        f"**Chips.** The predictions agree with **{score(list(cases()))}** cases that people "
        "reported from real chips. Those cases were not held out."
    )


def _ops() -> str:
    def both(*peers: str) -> str:
        means = (mean(group_speeds("core", x, "jaxops", *peers)) for x in ("float32", "float64"))
        return " and ".join(f"{ratio:.2f}" for ratio in means)

    return (
        "**Ops.** `sin`, `exp` and the other core functions of one argument are within **1 ULP** "
        "for every float32 input. In float32 and float64 the core functions average "
        f"{both('jax')} times JAX's speed, and {both(*PEERS)} times that of the fastest of JAX, "
        "NumPy and PyTorch."
    )
