"""Decides which golden layers a port reproduces, and which is the first that it does not."""

import math

import numpy as np

from jaxops.precision.errors import half_the_digits
from jaxops.precision.floats import SINGLE, is_inexact, widen
from jaxops.tools.diverge.pairing import Pairing

JUMP = 6
"""How many times its noise a layer's error may be."""
NOISE = 2.0
"""The same for a half-precision result, and for the layers before one that is further off."""
_LOOKALIKES = 2  # how many layers in a row a port may compute otherwise, yet nearly alike
_NEARER = 0.01
_LEAST_WITNESS = 4  # elements. Fewer can agree by chance
_TIES = 0.25  # the share of its ids that near ties may change in a half type
_FEW = 64  # elements, whose noise is too uncertain for `NOISE`


class Judgement:
    def __init__(self, pairing: Pairing) -> None:
        self._golden, self._pairing, self._returned = pairing.golden, pairing, pairing.returned
        self.matches = [self._returned.get(i, x) for i, x in enumerate(pairing.computed)]
        self.so_far: list[float] = []
        """The greatest error of the layers that each was computed from, of those that agree."""
        self.allowed: list[float] = []
        self.agrees: list[bool] = []
        self._reader: dict[int, int] = {}
        self.hidden: set[int] = set()
        """Unmatched layers whose error a larger term would hide."""
        self._strict = any(self.error(i) > self._by_noise(i, NOISE) for i in self._returned)
        for i, layer in enumerate(self._golden.layers):
            self.so_far.append(max(map(self._passed_on, layer.parents), default=0.0))
            self.allowed.append(self._allowed(i))
            self.agrees.append(self._agrees(i))
            for parent in layer.parents:
                self._reader.setdefault(parent, i)
        self.excused: set[int] = set()
        """Unmatched tables that no later layer vouches for, since another fault hides them."""
        self.first = self._first()
        self.tainted: set[int] = set()
        """The first layer that differs, and those that are computed from it."""
        if (first := self.first) is not None:
            self.tainted = self._descendants(first)
            # What the fault adds to the error so far excuses no later layer.
            for i in self.tainted:
                self.so_far[i] = self.so_far[first]
                self.allowed[i] = self._allowed(i)
                self.agrees[i] = self._agrees(i)

    def error(self, i: int) -> float:
        """NaN if nothing in the port resembles the layer."""
        match = self.matches[i]
        return match.error if match else math.nan

    def reader(self, i: int) -> int | None:
        """The first layer that is computed from this one. If none is, the next to run."""
        last = self._golden.layers[i].results or i + 1 == len(self.matches)
        return self._reader.get(i, None if last else i + 1)

    def _epsilon(self, i: int) -> float:
        match, pairing = self.matches[i], self._pairing
        return max(pairing.epsilons[i], (match.where if match else pairing).narrowed.epsilon)

    def _by_noise(self, i: int, times: float) -> float:
        """What the measured noise allows a half-precision layer, or infinity for any other."""
        match = self.matches[i]
        if not match or match.difference.noise is None or self._epsilon(i) <= SINGLE:
            return math.inf
        return match.difference.noise * (times if self._golden.arrays[i].size > _FEW else JUMP)

    def _allowed(self, i: int) -> float:
        """Noise excuses no more than half the digits, or a port's bad rounding would pass."""
        epsilon, match = self._epsilon(i), self.matches[i]
        if not is_inexact(self._golden.arrays[i]):
            return _TIES if epsilon > SINGLE else 0.0
        allowed = self._by_noise(i, NOISE if self._strict else JUMP)
        if allowed == math.inf:
            # Two float32 libraries round in ways of their own, and a recording has no shadow. So
            # the error so far is taken as the noise, which a right layer raises only a little.
            rounding = epsilon / 2 if epsilon > SINGLE else 2.5 * epsilon
            noise = match and match.difference.noise
            allowed = JUMP * max(self.so_far[i], rounding, noise or 0.0)
        return min(allowed, half_the_digits(epsilon))

    def _agrees(self, i: int) -> bool:
        match = self.matches[i]
        if match is None:
            return not self._golden.arrays[i].size
        return match.error <= self.allowed[i] and match.difference.outliers is None

    def _passed_on(self, i: int) -> float:
        return max(self.so_far[i], self.error(i) if self.agrees[i] and self.matches[i] else 0.0)

    def _descendants(self, start: int) -> set[int]:
        found = {start}
        for i in range(start + 1, len(self.matches)):
            if not found.isdisjoint(self._golden.layers[i].parents):
                found.add(i)
        return found

    def _first(self) -> int | None:
        suspects = (i for i in range(len(self.matches)) if not self.is_clear(i))
        return next((i for i in suspects if not self._is_excused(i)), None)

    def _is_excused(self, i: int) -> bool:
        """Whether it is a table that the port may hold in any form, such as rotary angles.

        It is not blamed while the port has a fault that does not come from it. If nothing resembles
        it, nor is it blamed for a reader that is nearly right.
        """
        layers, reader = self._golden.layers, self.reader(i)
        if layers[i].parents or reader is None:
            return False
        own = self._descendants(i)
        others = (k for k in range(i, len(layers)) if k not in own and layers[k].parents)
        is_near = self.matches[reader] and reader not in self._returned
        is_readers = is_near and not (self.matches[i] or self._shows(reader, i))
        if (is_readers and not self.is_clear(reader)) or not all(map(self.is_clear, others)):
            self.excused.add(i)
        return i in self.excused

    def is_clear(self, start: int) -> bool:
        """Whether it agrees, or is fused away: a later layer that is computed from it agrees."""
        if self.agrees[start]:
            return True
        i, last, lookalikes = start, start, 0
        while True:
            if self._is_witness(i, start):
                if (shown := self._shows(i, last)) is not None:
                    return not shown
                if self.agrees[i]:
                    self.hidden.add(start)
            if not self.agrees[i]:
                last, lookalikes = i, lookalikes + (self.matches[i] is not None and i != start)
                if i in self._returned or lookalikes > _LOOKALIKES:
                    return False
            if (reader := self.reader(i)) is None:
                break
            i = reader
        # The chain ends in an output that the port does not return, or too small to be a witness.
        unused = not self._golden.layers[i].results
        return self.agrees[i] or unused or any(self.agrees[k] for k in self._returned)

    def _is_witness(self, i: int, start: int) -> bool:
        """It agrees, or it reads the layer and is far nearer, as a folded norm with a fault is."""
        near = _NEARER if self.matches[start] is None else min(_NEARER, self.error(start) / 8)
        nearer = i == self.reader(start) and self.error(i) < near
        enough = bool(np.count_nonzero(self._golden.arrays[i]) >= _LEAST_WITNESS)
        return enough and ((self.agrees[i] and not self.error(i) > self.error(start) / 2) or nearer)

    def _shows(self, witness: int, i: int) -> bool | None:
        """Whether the witness has the layer's error in it, or None if that cannot be told.

        A residual stream can be so large that it agrees though a whole term of it is wrong. The
        term's error then still correlates with the stream's, as no rounding does.
        """
        x, layer = self._golden.arrays[witness], self._golden.arrays[i]
        seen, match = self.matches[witness], self.matches[i]
        if seen is None or x.size != layer.size:
            return False if self.agrees[witness] else None
        ours = match.difference.gaps if match else -np.nan_to_num(widen(layer), posinf=0, neginf=0)
        ours, theirs = widen(ours).ravel(), widen(seen.difference.gaps).ravel()
        length, spread = np.linalg.norm(ours), np.linalg.norm(theirs)
        if spread < (0.3 if self.agrees[witness] else 0.05) * length:
            return False
        share, chance = (
            np.vdot(ours, theirs).real / length**2,
            3 * spread / length / math.sqrt(x.size),
        )
        if share > max(chance, 0.25):
            return True
        return False if self.agrees[witness] and share + chance < 0.5 else None
