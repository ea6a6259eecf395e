"""Chooses the nodes that stay in float32."""

import contextlib
from collections.abc import Collection, Mapping
from typing import Any

from jaxops.frontends.onnx import atc, launches, places
from jaxops.frontends.onnx.function import from_onnx
from jaxops.frontends.onnx.narrowing import Narrow, clipped
from jaxops.frontends.onnx.structure import Structure, attributes
from jaxops.policy.routes import Engine
from jaxops.policy.tables import Table
from jaxops.precision.floats import FLOAT16
from jaxops.precision.search import fewest, is_near
from jaxops.tools.adapt_onnx import scaling, tokens
from jaxops.tools.adapt_onnx.plan import Mode, Reason
from jaxops.tools.adapt_onnx.ranges import Ranges
from jaxops.tools.adapt_onnx.trials import Trials, Verdicts

_BUDGET = 1e10  # the elements that a search may touch. It is not timed, so that a plan repeats
_NODE = 20_000  # what running a node costs, in elements
_FEWEST_TRIALS = 24
_MODES = ("force_fp16", "allow_mix_precision", "allow_fp32_to_fp16", "force_fp32")


class Choice:
    def __init__(
        self, model: Any, inputs: Mapping[str, Any], table: Table | None, tolerance: float | None
    ) -> None:
        self.structure = structure = Structure(model)
        self._table, self.ranges = table, Ranges(structure)
        function = from_onnx(structure.model, seed=0)
        self.trials = Trials(function, structure, inputs, tolerance, self.ranges)
        self.made_up = tokens.batches(structure, inputs)
        for batch in self.made_up:
            with contextlib.suppress(IndexError, ValueError):  # the model may not take such tokens
                function._through(structure.model, self.ranges.made_up)(**batch)
        self.nodes = {x.name: x for x in structure.nodes if structure.computes_in_float32(x)}
        slots = {name: structure.slots(x, "float16") for name, x in self.nodes.items()}
        self._narrowable = {
            name: Narrow(FLOAT16, x)
            for name, x in slots.items()
            if x and (table or not _fails_in_onnxruntime(self.nodes[name]))
        }
        self._pinned = self._pins()

    def _needs(self, name: str, dtype: str, other: str) -> bool:
        """Whether the node reaches the AI Core in the one dtype alone."""
        if self._table is None:
            return False
        node = self.nodes[name]
        one, two = (launches.engine(self._table, self.structure, node, x) for x in (dtype, other))
        return one is Engine.AI_CORE and two is not Engine.AI_CORE

    def _pins(self) -> dict[str, Reason]:
        ranges, narrowable = self.ranges, self._narrowable
        groups: dict[Reason, Collection[str]] = {
            "no_float16": self.nodes.keys() - narrowable.keys(),
            "not_run": narrowable.keys() - ranges.ran,
            "chip": [x for x in narrowable if self._needs(x, "float32", "float16")],
            "count": [x.name for x in (*ranges.positions(), *ranges.sizes())],
            "range": [x.name for x in (*ranges.crowded(), *ranges.exposed())],
        }
        return {x: why for why, group in groups.items() for x in group if x in self.nodes}

    def shifts(self) -> dict[str, list[int]]:
        """For the products that are too large for float16, on a chip that has no other."""
        products = launches.facts()["ops"]["matrix"]
        return {
            name: scaling.exponents(self.nodes[name], self.ranges.peaks)
            for name, why in self._pinned.items()
            if why == "range"
            and self.nodes[name].op_type in products
            and self._needs(name, "float16", "float32")
        }

    def narrow(self, wide: Collection[str]) -> dict[str, Narrow]:
        return {name: how for name, how in self._narrowable.items() if name not in wide}

    def wide(self) -> dict[str, Reason]:
        """In the graph's order."""
        reasons: dict[str, Reason] = dict.fromkeys(self._searched(), "error")
        reasons |= self._pinned
        return {name: reasons[name] for name in self.nodes if name in reasons}

    def _searched(self) -> list[str]:
        def verdicts(wide: Collection[str]) -> Verdicts:
            return self.trials.of(self.narrow({*wide, *self._pinned}))

        free = [name for name in self._narrowable if name not in self._pinned]
        items = [name for name in free if not self._needs(name, "float16", "float32")]
        least = verdicts(items)
        if not _passes(least) and _passes(best := verdicts(free)):  # it must leave the AI Core
            items, least = free, best

        def is_enough(wide: Collection[str]) -> bool:
            found = verdicts(wide)
            return found.keys() >= least.keys() and is_near(found, least)

        def line(name: str) -> Any:
            return self.nodes[name].op_type, places.source(self.nodes[name], "")

        cost = self.ranges.elements + _NODE * len(self.structure.nodes)
        most = max(_FEWEST_TRIALS, _BUDGET / cost)
        if is_enough(()):
            return []
        return fewest(items, line, is_enough, lambda: self.trials.count > most)

    def mode(self) -> Mode | None:
        """The precision mode that is as safe and as accurate, with the fewest nodes in float32."""
        table = self._table
        if table is None:
            return None
        known = (x for x in _MODES if not atc.unjudged(x, table))
        found = {x: atc.narrowed(self.structure, x, table) for x in known}
        unsafe = {name for name, why in self._pinned.items() if why in ("range", "count")}
        for mode, narrow in sorted(found.items(), key=lambda item: -len(item[1])):
            if unsafe.isdisjoint(narrow) and _passes(verdicts := self.trials.of(narrow, clipped)):
                launched = (x for x in self.nodes.values() if not self.structure.is_folded(x))
                error = max((x.error for x in verdicts.values()), default=0.0)
                return Mode(mode, error, sum(x.name not in narrow for x in launched))
        return None


def _fails_in_onnxruntime(node: Any) -> bool:
    """Its CPU provider widens other float16 nodes, but raises for a scatter that combines."""
    is_scatter = node.op_type.startswith("Scatter")
    return is_scatter and attributes(node).get("reduction", b"none") != b"none"


def _passes(verdicts: Verdicts) -> bool:
    return all(x.excess <= 1 for x in verdicts.values())
