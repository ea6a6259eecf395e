"""What `adapt` returns, and its stored form."""

import os
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Self

from jaxops.frontends import programs
from jaxops.jaxpr.execution import deep_recursion
from jaxops.jaxpr.tracing import Application, require_callable
from jaxops.policy import tables
from jaxops.policy.tables import Soc, Table
from jaxops.reports import stored
from jaxops.reports.display import Report, Reported, Shown
from jaxops.tools.adapt import function, identity, planning, printing, storage
from jaxops.tools.adapt.router import Router
from jaxops.tools.adapt.rows import Outcome
from jaxops.tools.adapt.treatment import Treatments

_UNMATCHED = (
    "It is not known whether this function is the program that was measured. Load the plan with "
    "`args=`, or make it again."
)
_OTHER_PROGRAM = "The plan was made for another program, so this one has not been measured."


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
        choices: What `function` is made from: the steps that are kept wide.
        program: What identifies the program that the verdict holds for.
        error: The relative error of the worst output, or None if nothing was run.
        error_before: The greatest error with no step kept wide.
        jit_error: The greatest error under `jit` alone, or None.
        tolerance: The error that the worst output may have.
        output: That output's name.
        advice: What to do, if no wide step repairs the error and the cause is known.
        ties: The random draws and near ties, which are judged by their operands.
        function: The rewritten function. It has the signature, dtypes and pytrees of the original.

    It is `ok` if nothing remains or is unknown, every change is checked, and the error is within
    the tolerance. `float32_modules` lists the modules in which a step is kept in float32.

    >>> plan = jaxops.adapt(lambda x: jnp.sqrt(x * x))(jnp.float16(300))
    >>> isinstance(plan, jaxops.Plan), plan.ok, plan.function(jnp.float16(-400))
    (True, True, Array(400., dtype=float16))
    """

    __module__ = "jaxops"
    _TOOL = "adapt"
    _FORMAT = 2

    function: Callable[..., Any] = field(compare=False)

    def convert(self, *args: Any, **kwargs: Any) -> Any:
        """The arguments, with `inputs` converted on the host: `args`, or `(args, kwargs)`.

        A weight that goes into a product becomes float16 if that holds it, and other arrays
        float32. Given converted arguments, `function` returns float32 in place of the missing
        dtype. Given the originals it casts them, which the chip would refuse.
        """
        application, wanted = (
            Application(self.function, args, kwargs),
            {x.name: x for x in self.inputs},
        )
        arrays = [
            storage.converted(x, wanted[name].to) if name in wanted else x
            for name, x in zip(application.names, application.arrays, strict=True)
        ]
        converted = application.filled(arrays)
        return converted if kwargs else converted[0]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the plan as JSON. If that fails, an earlier file stays as it was."""
        if programs.is_onnx_path(path):
            raise ValueError(f"{path}: a plan is saved as JSON. `adapt_onnx` writes an ONNX file.")
        super().save(path)

    def table(self) -> Reported:
        """Every change, where the report itself groups them."""
        return Shown(printing.table(self))

    def _report(self) -> Report:
        return printing.report(self)

    @classmethod
    def load(  # type: ignore[override]
        cls,
        path: str | os.PathLike[str],
        fn: programs.Program,
        soc: Soc | None = None,
        *,
        args: tuple[Any, ...] | None = None,
    ) -> Self:
        """A saved plan, applied to `fn` again. Its verdict holds only if `fn` is the same program.

        It traces `fn` at the stored shapes. If the ops or scalar constants differ, as they may
        under another JAX, the plan has no `error` and is not `ok`. Nor is a plan of format 1. The
        function works in each case, unless a call has another number of the steps that are kept
        wide, which is a `ValueError`. The chip's rewrites are found again from the installed
        tables.

        Args:
            path: The file that `save` wrote.
            fn: The function.
            soc: Needed only for a table of your own.
            args: Arguments of the shapes that the plan was made with. They are needed to recognise
                a program whose arguments hold classes, such as a model.
        """
        fn = programs.loaded(fn)
        require_callable("Plan.load", fn)
        found = cls._read(Outcome, path)
        soc = found.soc if soc is None else soc
        table = None if soc is None else tables.load(soc)
        if table and table.name != found.soc:
            raise ValueError(f"{path}: the plan is for {found.soc or 'no chip'}, not {table.name}")
        with deep_recursion():
            return cls._of(_for(found, fn, table, args), fn, table)

    @classmethod
    def _of(cls, outcome: Outcome, fn: Callable[..., Any], table: Table | None) -> Self:
        return cls(**_fields(outcome), function=function.rewritten(fn, table, outcome))

    def _document(self) -> stored.Document:
        """It holds no function, no weights and no calibration data."""
        return asdict(Outcome(**_fields(self)))

    @classmethod
    def _migrated(cls, document: stored.Document, version: int) -> stored.Document:
        """Format 1 did not identify its program, and fixed the scales that are now found later."""
        choices = {key: document[key] for key in ("wide", "keeps_float64")}
        return document | {"choices": choices, "program": None}


def _fields(outcome: Outcome) -> dict[str, Any]:
    return {each.name: getattr(outcome, each.name) for each in fields(Outcome)}


def _for(found: Outcome, fn: Callable[..., Any], table: Table | None, args: Any) -> Outcome:
    """What a stored outcome says of this function."""
    program = found.program
    unchecked = [x for x in found.unchecked if x != _UNMATCHED]
    if program is None or (args is None and program.arguments is None):
        return replace(found, unchecked=[*unchecked, _UNMATCHED])
    treatments = Treatments(Router(table), found.choices.keeps_float64)
    if args is not None:
        application = function.as_called(fn, args, {})
    else:
        application = Application(fn, *program.example())
    try:
        subject = function.traced(application, treatments, constants=False)
    except (TypeError, ValueError, LookupError, AttributeError):  # it takes other arguments
        return replace(found, unchecked=[*unchecked, _UNMATCHED])
    if identity.of(subject).digest == program.digest:
        return replace(found, unchecked=unchecked)
    other = planning.outcome(application, treatments, choices=found.choices)
    return replace(other, unchecked=[_OTHER_PROGRAM])
