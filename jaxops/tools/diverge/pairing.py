"""Pairs each golden layer, and each result, with the port's value for it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxops.precision.floats import is_inexact, widen
from jaxops.tools.diverge import forms
from jaxops.tools.diverge.difference import Difference, compact, difference
from jaxops.tools.diverge.jax_layers import coarsest, narrowings
from jaxops.tools.diverge.matching import RESEMBLES, Candidate, Matcher
from jaxops.tools.diverge.port import Computed, Intermediate, Port
from jaxops.tools.diverge.recording import Recording


class Match(NamedTuple):
    where: Intermediate
    difference: Difference

    @property
    def error(self) -> float:
        return self.difference.error


class _Kept(NamedTuple):
    where: Intermediate
    array: np.ndarray
    noise: np.ndarray | None


class Pairing:
    """It runs the port twice: to find the layers, and to measure them beside a shadow."""

    def __init__(self, golden: Recording, port: Port, mask: np.ndarray | None) -> None:
        self.golden, self.mask = golden, mask
        self.epsilons = [x.epsilon for x in narrowings(golden)]
        self.values: list[Intermediate] = []
        """Every float value of the port."""
        matcher = Matcher(golden.arrays, mask)

        def offer(x: Computed) -> None:
            self.values.append(x.where)
            if matcher.wants(x.where.size):
                matcher.offer(x.where.order, x.array)

        port.run(offer, shadowed=False)
        candidates = matcher.candidates()
        wanted = {order for each in candidates for x in each for order in x.orders}
        kept: dict[int, _Kept] = {}

        def keep(x: Computed) -> None:
            if x.where.order in wanted:
                kept[x.where.order] = _kept(x)

        outputs = {where: _kept(x) for where, x in port.run(keep, shadowed=True).items()}
        self.narrowed = coarsest(x.where.narrowed for x in outputs.values())
        """That of the port's results."""
        self.computed = [self._best(i, each, kept) for i, each in enumerate(candidates)]
        """For each layer, the nearest value that resembles it, whatever the port returns."""
        self.returned: dict[int, Match] = {}
        """The layers that stand for a result of the port."""
        self.unpaired: tuple[list[Any], list[Any]] = [], []
        """The shapes of the golden's results and of the port's that have no twin."""
        self.has_results = bool(outputs)
        self._pair_results(outputs)

    def _best(
        self, i: int, candidates: Sequence[Candidate], kept: dict[int, _Kept]
    ) -> Match | None:
        best = None
        for form, orders, axes in {(*x.orders, *x.axes): x for x in candidates}.values():
            parts = [kept[order] for order in orders]
            if np.iscomplexobj(parts[0].array) != np.iscomplexobj(self.golden.arrays[i]):
                continue
            match = self._compared(i, form, parts, axes)
            rank = match.difference.likeness, match.where.order
            if rank[0] < RESEMBLES and (
                not best or rank < (best.difference.likeness, best.where.order)
            ):
                best = match
        return best

    def _compared(self, i: int, form: forms.Form, parts: Sequence[_Kept], axes: Any) -> Match:
        layer = self.golden.arrays[i]

        def joined(arrays: Sequence[Any]) -> np.ndarray:
            return form.join(list(map(forms.laid_back, arrays, form.split(layer), axes)))

        noises = [x.noise for x in parts]
        noise = None if any(x is None for x in noises) else joined(noises)
        where = max((x.where for x in parts), key=lambda x: (x.narrowed.epsilon, -x.order))
        epsilons, counted = (
            (self.epsilons[i], where.narrowed.epsilon),
            forms.fitted(self.mask, layer.shape),
        )
        return Match(
            where, difference(layer, joined([x.array for x in parts]), noise, counted, epsilons)
        )

    def _pair_results(self, outputs: dict[str, _Kept]) -> None:
        """By key, by position if both sides have the same places, or else by value."""
        arrays, layers = self.golden.arrays, enumerate(self.golden.layers)
        theirs = {where: i for i, layer in layers for where in layer.results}
        in_step = theirs.keys() == outputs.keys()
        pairs = [
            (not (one == other and (in_step or "'" in one)), self._result(i, x), one, other)
            for one, i in theirs.items()
            for other, x in outputs.items()
            if arrays[i].size == x.array.size > 0 and (one == other or not in_step)
        ]
        left, right = set(theirs), set(outputs)
        for _, match, one, other in sorted(pairs, key=lambda x: (x[0], *x[1].difference[:2])):
            if one in left and other in right:
                earlier = self.returned.get(theirs[one], match)
                self.returned[theirs[one]] = max(match, earlier, key=lambda x: x.error)
                left, right = left - {one}, right - {other}
        self.unpaired = (
            [arrays[i].shape for where, i in theirs.items() if where in left],
            [x.array.shape for where, x in outputs.items() if where in right],
        )

    def _result(self, i: int, result: _Kept) -> Match:
        """A result of the golden's shape has no excuse for another layout."""
        layer = self.golden.arrays[i]
        layouts = forms.layouts(layer)[: 1 if layer.shape == result.array.shape else None]
        sample, flat = slice(None, None, layer.size // 997 + 1), result.array.flat

        def distance(axes: forms.Axes) -> float:
            gaps = widen(forms.laid_out(layer, axes).flat[sample]) * 1.0 - widen(flat[sample])
            return float(np.nansum(np.minimum(abs(gaps), 1e3)))

        whole = next(forms.forms(layer))
        return self._compared(i, whole, [result], [min(layouts, key=distance)])


def _kept(x: Computed) -> _Kept:
    array = np.asarray(x.array)
    judged = array if x.compiled is None else np.asarray(x.compiled)
    if not (x.shadow and is_inexact(array)):
        return _Kept(x.where, judged, None)
    return _Kept(x.where, judged, compact(np.asarray(widen(array) - x.shadow())))
