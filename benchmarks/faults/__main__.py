"""Runs the cases, and prints a line for each and a summary for each set of models."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from itertools import product
from typing import Annotated

import typer

from benchmarks.faults import models
from benchmarks.faults.diverge import DivergeCase, diverge_cases
from benchmarks.faults.drift import DriftCase, drift_cases
from benchmarks.faults.measures import SOUND, Outcome
from benchmarks.faults.precision_faults import DTYPES, MODES
from benchmarks.timing import Record, save

TOOLS = ("drift", "diverge")
Choices = Annotated[list[str] | None, typer.Option(help="Repeatable. All, if left out.")]


def chosen(given: list[str] | None, known: Collection[str]) -> list[str]:
    if unknown := set(given or ()) - set(known):
        raise typer.BadParameter(f"{', '.join(sorted(unknown))}: choose from {', '.join(known)}")
    return given or list(known)


def groups(
    name: str, tools: list[str], dtypes: list[str], modes: list[str], depth: int
) -> Iterator[tuple[str, Mapping[str, DriftCase | DivergeCase]]]:
    """A model's cases, under the title of their row in the summary."""
    if "drift" in tools:
        for mode, dtype in product(modes, dtypes):
            yield f"drift {mode} {dtype}", drift_cases(name, dtype, mode, depth)
    if "diverge" in tools and "forward" in modes:
        for dtype in dtypes:
            yield f"diverge {dtype}", diverge_cases(name, dtype, depth)


def run(title: str, case: DriftCase | DivergeCase) -> Outcome:
    start = time.process_time()
    outcome = case.run()
    seconds = time.process_time() - start
    misplaced = outcome.verdict == "found" and outcome.placed is False
    verdict = "found ELSEWHERE" if misplaced else outcome.verdict
    line = f"{title:64} {outcome.ratio:9.3g}x  {verdict:15} {seconds:5.1f} s  {outcome.named}"
    print(line.rstrip(), flush=True)
    return outcome


def tally(outcomes: list[Outcome]) -> dict[str, int]:
    count = [outcome.verdict for outcome in outcomes].count
    places = [outcome.placed for outcome in outcomes if outcome.placed is not None]
    return {
        "sound": count("quiet") + count("FALSE ALARM"),
        "false alarms": count("FALSE ALARM"),
        "must find": count("found") + count("MISSED"),
        "found": count("found"),
        "must place": len(places),
        "placed": sum(places),
        "too small": count("too small"),
    }


def summarise(title: str, rows: Mapping[str, list[Outcome]]) -> None:
    totals = {
        f"{tool} in all": [each for row in rows if row.startswith(tool) for each in rows[row]]
        for tool in TOOLS
    }
    print(f"\n{title:26}{'false alarms':>14}{'found':>14}{'right place':>14}{'too small':>14}")
    for row, outcomes in {**rows, **totals}.items():
        if outcomes:
            n = tally(outcomes)
            pairs = ("false alarms", "sound"), ("found", "must find"), ("placed", "must place")
            cells = [f"{n[part]} of {n[whole]}" for part, whole in pairs] + [str(n["too small"])]
            print(f"{row:26}" + "".join(f"{cell:>14}" for cell in cells))


def main(
    names: Annotated[
        list[str] | None, typer.Argument(help="Sets or models. All, if left out.")
    ] = None,
    tool: Choices = None,
    dtype: Choices = None,
    mode: Choices = None,
    depth: Annotated[
        int, typer.Option(min=models.DEPTH, help="How many blocks of each model to keep, at most.")
    ] = models.DEPTH,
    sound_only: Annotated[bool, typer.Option(help="Look only for false alarms.")] = False,
    record: Record = False,
) -> None:
    """Plants faults in pretrained models, and counts those that `drift` and `diverge` find."""
    names = chosen(names or list(models.SETS), [*models.SETS, *models.LOADERS])
    selection = chosen(tool, TOOLS), chosen(dtype, DTYPES), chosen(mode, MODES)
    if record and (sound_only or depth != models.DEPTH or not models.SETS.keys() >= set(names)):
        raise typer.BadParameter("--record takes whole sets, with their faults, at the usual depth")

    results: dict[str, dict[str, list[Outcome]]] = defaultdict(lambda: defaultdict(list))
    for title, members in models.SETS.items():
        for name in (name for name in members if title in names or name in names):
            for row, cases in groups(name, *selection, depth):
                for label in [SOUND] if sound_only else cases:
                    results[title][row].append(run(f"{name} {row}: {label}", cases[label]))
    for title, rows in results.items():
        summarise(title, rows)
        if record:
            save("faults", {f"{title}, {row}": tally(outcomes) for row, outcomes in rows.items()})


if __name__ == "__main__":
    typer.run(main)
