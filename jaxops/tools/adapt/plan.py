"""What `adapt` returns, and its stored form."""

import os
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Self

import jax
import numpy as np

from jaxops.jaxpr.tracing import Application, require_callable
from jaxops.policy import tables
from jaxops.policy.tables import Soc
from jaxops.reports import stored
from jaxops.reports.display import Report, Reported, Shown
from jaxops.tools.adapt import function, printing, scales
from jaxops.tools.adapt.precision import Choices
from jaxops.tools.adapt.rows import Outcome
from jaxops.tools.adapt.sites import Site


@dataclass(frozen=True, kw_only=True)
class _Scale:
    site: Site
    exponents: tuple[int, ...]

    def __post_init__(self) -> None:
        if not scales.are_consistent(self.site.op, self.exponents):
            raise ValueError(f"the exponents {list(self.exponents)} do not fit {self.site.op}")


@dataclass(frozen=True, kw_only=True)
class _Stored(Outcome):
    wide: list[Site]
    scales: list[_Scale]
    keeps_float64: bool


@dataclass(frozen=True, repr=False, kw_only=True)
class Plan(Outcome, stored.Stored):
    """A function as `adapt` has rewritten it, with what was changed and what it was checked by.

    Attributes:
        soc: The chip's name, or None.
        changes: A row for each change, with `op`, `module`, `source`, `how`, `exact` and `checked`.
        remaining: The rows of `explain(plan.function)` that are still refused or fall back.
        unknown: Its rows that no table judges.
        inputs: The arguments to convert on the host, each with `name`, `dtype` and `to`.
        unchecked: A sentence for each thing that could not be measured.
        error: The relative error of the worst output, or None if nothing was run.
        error_before: The greatest error with no step kept wide.
        jit_error: The greatest error under `jit` alone, or None.
        tolerance: The error that the worst output may have.
        output: That output's name.
        function: The rewritten function. It has the signature, dtypes and pytrees of the original.

    It is `ok` if nothing remains or is unknown, every change is checked, and the error is within
    the tolerance.

    >>> plan = jaxops.adapt(lambda x: jnp.sqrt(x * x))(jnp.float16(300))
    >>> isinstance(plan, jaxops.Plan), plan.ok, plan.function(jnp.float16(-400))
    (True, True, Array(400., dtype=float16))
    """

    __module__ = "jaxops"
    _TOOL = "adapt"
    _FORMAT = 1

    function: Callable[..., Any] = field(compare=False)
    _choices: Choices

    def convert(self, *args: Any, **kwargs: Any) -> Any:
        """The arguments, with `inputs` converted on the host: `args`, or `(args, kwargs)`."""
        application, wanted = (
            Application(self.function, args, kwargs),
            {x.name: x for x in self.inputs},
        )
        arrays = [
            _converted(x, wanted[name].to) if name in wanted else x
            for name, x in zip(application.names, application.arrays, strict=True)
        ]
        converted = application.filled(arrays)
        return converted if kwargs else converted[0]

    def table(self) -> Reported:
        """Every change, where the report itself groups them."""
        return Shown(printing.table(self))

    def _report(self) -> Report:
        return printing.report(self)

    def _document(self) -> stored.Document:
        """It holds no function, no weights and no calibration data."""
        document = _Stored(
            **{each.name: getattr(self, each.name) for each in fields(Outcome)},
            keeps_float64=self._choices.keeps_float64,
            wide=sorted(self._choices.wide),
            scales=[_Scale(site=site, exponents=x) for site, x in self._choices.scales.items()],
        )
        return asdict(document)

    @classmethod
    def load(  # type: ignore[override]
        cls, path: str | os.PathLike[str], fn: Callable[..., Any], soc: Soc | None = None
    ) -> Self:
        """A saved plan, applied to `fn` again. `soc` is needed only for a table of your own."""
        require_callable("Plan.load", fn)
        found = cls._read(_Stored, path)
        soc = found.soc if soc is None else soc
        table = None if soc is None else tables.load(soc)
        if table and table.name != found.soc:
            raise ValueError(f"{path}: the plan is for {found.soc or 'no chip'}, not {table.name}")
        exponents = {each.site: each.exponents for each in found.scales}
        choices = Choices(frozenset(found.wide), exponents, found.keeps_float64)
        return cls(
            **{each.name: getattr(found, each.name) for each in fields(Outcome)},
            function=function.rewritten(fn, table, choices, found.inputs),
            _choices=choices,
        )


def _converted(x: Any, dtype: str) -> Any:
    if isinstance(x, jax.ShapeDtypeStruct):
        return x.update(dtype=dtype)
    host = np.asarray(x).astype(dtype)
    return (
        jax.device_put(host, x.sharding if x.committed else None)
        if isinstance(x, jax.Array)
        else host
    )
