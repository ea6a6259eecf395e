"""What people saw on real chips, beside what the tables say.

`python -m scripts.observations` prints how the same cases fare when they are written in PyTorch.
"""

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

    def in_pytorch(self) -> Launch:
        """The worst row of `explain` for the call that a PyTorch user would write."""
        import torch

        x = torch.empty((2,) * (self.rank or 2), dtype=getattr(torch, self.dtype), device="meta")
        index = torch.empty(2, 2, dtype=torch.int64, device="meta")
        calls = {
            "astype": lambda: x.to(getattr(torch, self.to or "")),
            "avg_pool": lambda: torch.nn.functional.avg_pool2d(x[None], 2),
            "cumsum": lambda: x.cumsum(0),
            "dot": lambda: x[0].dot(x[0]),
            "equal": lambda: x == x,
            "gather_elements": lambda: x.gather(0, index),
            "gather_v2": lambda: x.index_select(0, index[0]),
            "index": lambda: x[index],
            "lin_space": lambda: torch.linspace(0, 1, 4, dtype=x.dtype, device=x.device),
            "mat_mul_v3": lambda: x @ x,
            "reverse_v2": lambda: x.flip(0),
            "right_shift": lambda: x >> x,
            "scatter_elements_v2": lambda: x.scatter_add_(0, index, x),
            "tensor_equal": lambda: torch.equal(x, x),
            "top_k": lambda: x.topk(1),
            "transpose": lambda: x.transpose(0, -1).contiguous(),
            "view_copy": x.clone,
            "where": lambda: torch.where(torch.empty_like(x, dtype=torch.bool), x, x),
        }
        binary = self.op in ("add", "greater", "isclose", "multiply", "remainder")
        call = calls.get(self.op, lambda: getattr(torch, self.op)(*[x] * (1 + binary)))
        rows = jaxops.explain(lambda _: call(), self.soc)(x).rows
        return next(row for row in rows if row.cann_op or row.engine != "unknown")

    def agrees(self, ours: jaxops.Route | Launch | None = None) -> bool:
        return (ours or self.ours()).engine in (RUNS if self.outcome == "runs" else (self.outcome,))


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


def main() -> None:
    every = [(case, case.in_pytorch()) for case in cases()]
    print(f"{sum(case.agrees(row) for case, row in every)} of {len(every)} agree. These do not:")
    for case, row in every:
        if not case.agrees(row):
            own = " (the op's own route does)" * case.agrees()
            print(f"  {case.op} {case.dtype} {case.soc}: {case.outcome}, not {row.engine}{own}")


if __name__ == "__main__":
    main()
