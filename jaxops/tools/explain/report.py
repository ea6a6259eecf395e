"""The report of `explain`, and its stored form."""

import numbers
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Annotated

from jaxops.core.registry import name_of
from jaxops.jaxpr.routes.launches import Launch
from jaxops.policy import tables
from jaxops.policy.routes import Engine, UnsupportedError
from jaxops.reports import stored
from jaxops.reports.display import Report, Reported, Shown
from jaxops.tools.explain import older_rows, printing, recommendation
from jaxops.tools.explain.front_ends import WORDING, FrontEnd


@dataclass(frozen=True, repr=False)
class Explanation(stored.Stored):
    """What a function would do on one chip or several. `explain` makes this report.

    Attributes:
        socs: The names of the chips.
        rows: One for each op, dtype, source line, module, chip and engine. Refusals come first,
            then fallbacks, unknowns and the AI Core's, each with the most elements first.
        random: The `jax.random` calls. A port replaces the generator, so they are not judged.
        collectives: The calls that exchange data between devices. They are not judged either.
        front_end: What kind of program it is: "jax", "torch" or "onnx".
        recommendation: What to do about the whole program, or "" if there is nothing to do.
        refused: The rows that a chip refuses.
        fallbacks: The rows that run on the host's CPU or on the AI CPU.
        unknown: The rows whose route is not known.

    >>> report = jaxops.explain(jnp.sort, soc="ascend910b")(jnp.arange(8))
    >>> isinstance(report, jaxops.Explanation), len(report.fallbacks), report.refused
    (True, 1, [])
    >>> report.check(allow="sort")

    Each row has these fields:

    - `op`, `cann_op`: The jaxops op, `lax` primitive or ATen op, and its CANN op, if any.
    - `dtype`: That of the operands. For a cast it is the source's.
    - `soc`, `engine`, `reason`, `undocumented`: As in `Route`. `cause` is the part of the reason
      that other ops can share.
    - `source`, `code`: The innermost line of your own code, or of a PyTorch model's, and its text.
    - `module`: The path of the Flax, Equinox or PyTorch module, and any `jax.named_scope`.
    - `backward`: Whether it belongs to the backward pass of that line.
    - `elements`: The size of the largest operand or result, summed over every run. A `scan` body
      counts by its length, a `while` body or a branch once, and a `shard_map` by one device's
      share. If `symbolic` is set, it is the least possible size.
    - `advice`: The nearest dtype that reaches the AI Core, and what that cast can lose. `move` has
      the same as data. On the AI Core, `move` is a change that `torch_npu` makes by itself.
    """

    __module__ = "jaxops"
    _TOOL = "explain"
    _FORMAT = 2

    socs: tuple[str, ...]
    rows: list[Annotated[Launch, stored.Decoded(older_rows.completed)]]
    random: list[Launch]
    collectives: list[Launch] = field(default_factory=list)
    front_end: FrontEnd = "jax"

    def __post_init__(self) -> None:
        if not self.socs or len(set(self.socs)) < len(self.socs):
            raise ValueError(f"socs is {list(self.socs)}, and should name each chip once")
        for row in (*self.rows, *self.random, *self.collectives):
            if row.soc not in self.socs:
                raise ValueError(f"a row of {row.op} is about {row.soc}, which is not in socs")

    @property
    def recommendation(self) -> str:
        return " ".join(recommendation.sentences(self, self.rows))

    @property
    def refused(self) -> list[Launch]:
        return self._on(Engine.REFUSED)

    @property
    def fallbacks(self) -> list[Launch]:
        return self._on(Engine.HOST) + self._on(Engine.AI_CPU)

    @property
    def unknown(self) -> list[Launch]:
        return self._on(Engine.UNKNOWN)

    def _on(self, engine: Engine) -> list[Launch]:
        return [row for row in self.rows if row.engine is engine]

    def on(self, soc: tables.Soc) -> "Explanation":
        """The part of the report about one of its chips."""
        name = str(soc) if soc in self.socs else tables.load(soc).name
        if name not in self.socs:
            raise ValueError(f"explain: the report covers {', '.join(self.socs)}, not {name}")
        parts = (self.rows, self.random, self.collectives)
        rows, random, collectives = ([row for row in part if row.soc == name] for part in parts)
        return Explanation((name,), rows, random, collectives, self.front_end)

    def check(
        self, allow: str | Iterable[str] = (), allow_unknown: bool = False, min_elements: int = 0
    ) -> None:
        """Raise `UnsupportedError` if anything is refused, falls back or is unknown.

        Args:
            allow: Rows to let pass, each named by its `op`, its `cann_op` or its `source`.
            allow_unknown: Whether to let every unknown row pass.
            min_elements: Rows of fewer elements pass, such as that of a step counter. A row of
                symbolic size never does.
        """
        if not isinstance(min_elements, numbers.Real) or not min_elements >= 0:
            raise ValueError(f"explain: min_elements is {min_elements!r}. Give a count, 0 or more.")
        allowed = {name_of(a) for a in ([allow] if type(allow) is str else allow)}
        left = [
            row
            for row in (*self.refused, *self.fallbacks, *([] if allow_unknown else self.unknown))
            if (row.symbolic or row.elements >= min_elements)
            and not allowed & {row.op, row.cann_op, row.source}
        ]
        if left:
            raise UnsupportedError(printing.failure(self, left))

    def _document(self) -> stored.Document:
        return {"limit": WORDING[self.front_end].limit, **asdict(self)}

    @classmethod
    def _migrated(cls, document: stored.Document, version: int) -> stored.Document:
        return document | {"front_end": "jax"}

    def table(self) -> Reported:
        """Every row, where the report itself prints only the first findings."""
        return Shown(printing.table(self))

    def _report(self) -> Report:
        return printing.summary(self)
