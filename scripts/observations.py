"""What people saw on real chips, beside what the tables say."""

import itertools
import tomllib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import jax
import jax.numpy as jnp

import jaxops
from jaxops.jaxpr.routes.launches import Launch
from jaxops.policy.routes import RUNS, TITLES
from jaxops.reports.display import listed
from scripts.markdown import table

DATA = Path(__file__).parents[1] / "tests" / "observations.toml"


@dataclass(frozen=True)
class Case:
    url: str
    soc: str
    op: str
    dtype: str
    outcome: str
    to: str | None = None
    rank: int | None = None
    differs: str = ""

    def ours(self) -> jaxops.Route | Launch:
        if self.rank is None:
            return jaxops.route(self.op, self.dtype, self.soc, to=self.to)
        operand = jax.ShapeDtypeStruct((2,) * self.rank, self.dtype)  # a route knows no shapes
        return jaxops.explain(getattr(jnp, self.op), self.soc)(operand).rows[0]

    def agrees(self) -> bool:
        return self.ours().engine in (RUNS if self.outcome == "runs" else (self.outcome,))


def cases() -> Iterator[Case]:
    for report in tomllib.loads(DATA.read_text(encoding="utf-8"))["report"]:
        for seen in report["seen"]:
            for op, dtype in itertools.product(seen.pop("ops"), seen.pop("dtypes")):
                yield Case(report["url"], report["soc"], op, dtype, **seen)


def observations() -> str:
    def verdict(case: Case) -> tuple[str, ...]:
        ours = case.ours()
        dtype = f"{case.dtype} to {case.to}" if case.to else case.dtype
        said = _title(ours.engine) + ", undocumented" * ours.undocumented
        return dtype, case.soc, f"[{_title(case.outcome)}]({case.url})", said, case.differs

    every = list(cases())
    misses: dict[tuple[str, ...], list[str]] = {}
    for case in itertools.filterfalse(Case.agrees, every):
        misses.setdefault(verdict(case), []).append(f"`{case.op}`")
    rows = ([listed(ops, len(ops)), *cells] for cells, ops in misses.items())
    reports = Counter(case.url for case in every)
    ((largest, _),) = reports.most_common(1)
    rest = [case for case in every if case.url != largest]
    return (
        f"The tables agree with **{score(every)}** cases from {len(reports)} public reports, and "
        f"with {score(rest)} without [the largest report]({largest}). These cases differ:\n\n"
        + table(["op", "dtype", "chip", "seen", "jaxops", "likely reason"], rows)
    )


def score(some: list[Case]) -> str:
    return f"{sum(map(Case.agrees, some))} of {len(some)}"


def _title(outcome: str) -> str:
    return {str(engine): title for engine, title in TITLES.items()}.get(outcome, str(outcome))
