"""Runs the metrics pass on each block, and adds up the results of blocks and of processes."""

import functools
import json
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxops.comparison import blocks, metrics
from jaxops.comparison.criteria import Rule
from jaxops.comparison.workers import from_each_process, in_workers
from jaxops.tensorfiles.dtypes import native

Progress = Callable[[int], None]

SAMPLE = 2048
STACK = 64  # tiny arrays that share one pass, since starting a pass takes longer than its work
_ROWS = (1 << 8, blocks.LENGTHS[0])  # the lengths that they are padded to
TINY = _ROWS[-1]


class Worst(NamedTuple):
    severity: int
    position: tuple[int, ...]
    golden: complex
    actual: complex


@dataclass
class Tally:
    """Totals over some elements."""

    parts: list[metrics.Totals]
    """Of each block."""
    counts: dict[str, int]
    worst: Worst | None
    sample: list[np.ndarray]
    """Rows of the golden's magnitude and the absolute error, for evenly spaced elements."""

    def count(self, name: str) -> int:
        return self.counts.get(name, 0)

    def sum(self, name: str) -> tuple[float, int]:
        """A significand and an exponent, since it may lie beyond float64."""
        terms = []
        for part in self.parts:
            x, exponent = math.frexp(part.sums[name])
            if x:
                terms.append((exponent + part.exponents.get(name, 0), x))
        if not terms:
            return 0.0, 0
        top = max(terms)[0]
        return math.fsum([math.ldexp(x, exponent - top) for exponent, x in terms]), top

    def max(self, name: str) -> float:
        return max([0.0] + [scaled(p.maxima[name], p.exponents.get(name, 0)) for p in self.parts])


def scaled(x: float, exponent: int) -> float:
    try:
        return math.ldexp(x, exponent)
    except OverflowError:
        return math.inf


def tally(golden: Any, actual: Any, rule: Rule, progress: Progress) -> Tally:
    """The totals of two arrays of one shape. Every process that holds a part has to call."""
    measure = functools.partial(_measure, rule=rule, step=_step(golden))
    parts = []
    for part in in_workers(measure, blocks.blocks(golden, actual)):
        parts.append(part)
        progress(part.counts["elements"])
    if blocks.spans_processes(golden) or blocks.spans_processes(actual):
        texts = from_each_process(json.dumps(parts, default=_plain))
        parts = [_decoded(**part) for text in texts for part in json.loads(text)]
    counts: Counter[str] = Counter()
    for part in parts:
        counts.update(part.counts)
    found = [part.worst for part in parts if part.worst]
    return Tally(
        [totals for part in parts for totals in part.parts],
        counts,
        min(found, key=lambda worst: (-worst.severity, worst.position), default=None),
        [rows for part in parts for rows in part.sample],
    )


def stacked(
    goldens: Sequence[np.ndarray], actuals: Sequence[np.ndarray], rules: Sequence[Rule]
) -> Iterator[Tally]:
    """The tally of each of up to `STACK` tiny pairs. Call in a worker.

    They have the same dtypes, and rules that differ only in their limits.
    """
    longest = max(golden.size for golden in goldens)
    shape = STACK, next(length for length in _ROWS if longest <= length)
    sizes = np.array([golden.size for golden in goldens] + [0] * (STACK - len(goldens)))
    held = np.arange(shape[1]) < sizes[:, None]
    gs, as_ = (_usable(np.concatenate(side, axis=None)) for side in (goldens, actuals))
    arguments = []
    for x in map(_coded, (gs, as_)):
        arguments.append(np.zeros(shape, x.dtype))
        arguments[-1][held] = x
    limits = np.resize([rule.limits for rule in rules], (STACK, 3))
    program = metrics.program(gs.dtype, as_.dtype, rules[0].unit(as_.dtype), rules[0].kind, "plain")
    rows = program(*arguments, jax.device_put(limits, jax.local_devices(backend="cpu")[0]))
    errors, start = errors_of(gs, as_), 0
    for g, a, rule, totals in zip(goldens, actuals, rules, rows, strict=False):
        if totals.counts["careful"] or totals.counts.get("extreme"):
            yield tally(g, a, rule, lambda _: None)
        else:
            severity, at = _worst(totals)
            index = tuple(blocks.unravel(at, g.shape))
            worst = Worst(severity, index, gs.item(start + at), as_.item(start + at))
            sample = errors[start : start + g.size : _step(g)].copy()
            yield Tally([totals], _counts(totals, g.size, shape[1]), worst, [sample])
        start += g.size


def operands(block: blocks.Block, rule: Rule) -> tuple[Any, Any, tuple[Any, Any, Any]]:
    """The flat golden and actual of a block, and the arguments of a pass over them."""
    g, a = map(_usable, block.read())
    device = next((x.device for x in (a, g) if not isinstance(x, np.ndarray)), None)
    return g, a, (_padded(g, device), _padded(a, device), _limits(rule, device))


def _measure(block: blocks.Block, rule: Rule, step: int) -> Tally:
    g, a, arguments = operands(block, rule)
    program = functools.partial(metrics.program, g.dtype, a.dtype, rule.unit(a.dtype), rule.kind)
    (totals,) = program("plain")(*arguments)
    extreme = totals.counts.get("extreme", 0)
    if extreme or totals.counts["careful"]:
        (totals,) = program("extreme" if extreme else "careful")(*arguments)
    severity, at = _worst(totals)
    return Tally(
        [totals],
        _counts(totals, g.size, arguments[0].size) | {"extreme": extreme},
        Worst(severity, block.index(at), g[at].item(), a[at].item()),
        [errors_of(np.asarray(g[::step]), np.asarray(a[::step]))],
    )


def _step(x: Any) -> int:
    return x.size // SAMPLE | 1


def _worst(totals: metrics.Totals) -> tuple[int, int]:
    """Its severity and its position."""
    severity, place = divmod(totals.worst, metrics.LONGEST)
    return severity, metrics.LONGEST - 1 - place


def _counts(totals: metrics.Totals, size: int, padded: int) -> dict[str, int]:
    counts = totals.counts | {"elements": size}
    for name in ("one_thousandth", "five_thousandths"):  # which padding and mismatches are not
        counts[name] -= padded - size + counts.get("unmatched", 0)
    return counts


def errors_of(golden: np.ndarray, actual: np.ndarray) -> np.ndarray:
    """Rows for `Tally.sample`. The long double holds 64-bit integers, where there is one."""
    real: Any = np.longdouble if max(golden.itemsize, actual.itemsize) > 4 else np.float64
    with np.errstate(all="ignore"):
        g, a = (x.astype(np.clongdouble if x.dtype.kind == "c" else real) for x in (golden, actual))
        return np.array([np.abs(g), np.abs(a - g)], np.float64).T


def _usable(x: Any) -> Any:
    if isinstance(x, jax.Array):
        stays = next(iter(x.devices())).platform in blocks.IN_PLACE and not metrics.is_coded(
            x.dtype
        )
        return x if stays else np.asarray(x)
    if x.dtype == np.bool_:  # a file may hold any byte, and XLA computes with it as it is
        return x.view(np.uint8) != 0
    return x.astype(native(x.dtype), copy=False)


def _coded(x: np.ndarray) -> np.ndarray:
    return x.view(np.uint8) + np.int16(1) if metrics.is_coded(x.dtype) else x


def _padded(x: Any, device: Any) -> Any:
    length = next(n for n in blocks.LENGTHS if x.size <= n)
    if isinstance(x, jax.Array):
        return jax.device_put(jnp.pad(x, (0, length - x.size)), device)
    x = _coded(x)
    return x if x.size == length else np.concatenate([x, np.zeros(length - x.size, x.dtype)])


def _limits(rule: Rule, device: Any) -> jax.Array:
    """Being committed to the device, these also draw NumPy's blocks there."""
    if _placed_limits(rule, device).is_deleted():  # a program may delete every live array
        _placed_limits.cache_clear()
    return _placed_limits(rule, device)


@functools.lru_cache(maxsize=64)
def _placed_limits(rule: Rule, device: Any) -> jax.Array:
    device = device or jax.local_devices(backend="cpu")[0]
    return jax.device_put(rule.limits, device)


def _plain(x: Any) -> Any:
    if isinstance(x, np.ndarray):
        return x.tolist()
    return str(x) if isinstance(x, complex) else vars(x)


def _decoded(parts: Any, counts: Any, worst: Any, sample: Any) -> Tally:
    values = (complex(x) if isinstance(x, str) else x for x in worst[2:])
    return Tally(
        [metrics.Totals(*part) for part in parts],
        counts,
        Worst(worst[0], tuple(worst[1]), *values),
        list(map(np.array, sample)),
    )
