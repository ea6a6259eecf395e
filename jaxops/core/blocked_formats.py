"""CANN's blocked formats, FRACTAL_NZ and NC1HWC0, for NumPy's arrays and for JAX's."""

import dataclasses
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxops.core import dtypes

Shape = tuple[int, ...]

ORIGINS = {"FRACTAL_NZ": ("ND", "NCHW", "NHWC"), "NC1HWC0": ("NCHW", "NHWC")}
"""The plain formats that each blocked one is made from. The first is the default."""
_ROWS = 16  # of a FRACTAL_NZ tile, in every dtype
_SPELLING = re.compile(r"(?:(\w+):)?(FRACTAL_NZ|NC1HWC0)(?:_C0_([1-9]\d{0,3}))?")


@dataclass(frozen=True)
class Layout:
    """A blocked format pads axes to whole blocks, splits each in two, and reorders the axes."""

    format: str
    origin: str
    c0: int = 0
    """The length of the last axis, or 0 until `sized` has chosen it."""

    @classmethod
    def parse(cls, text: Any) -> "Layout":
        match = _SPELLING.fullmatch(text.upper()) if isinstance(text, str) else None
        if not match:
            raise ValueError(
                f"{text!r} is not a blocked format. Give FRACTAL_NZ or NC1HWC0, or a form such as "
                "FRACTAL_NZ_C0_8 or NHWC:NC1HWC0."
            )
        origin, name, c0 = match.groups()
        if origin and origin not in ORIGINS[name]:
            raise ValueError(
                f"{name} is not made from {origin}. Give {' or '.join(ORIGINS[name])}."
            )
        return cls(name, origin or ORIGINS[name][0], int(c0 or 0))

    def __str__(self) -> str:
        origin = "" if self.origin == ORIGINS[self.format][0] else f"{self.origin}:"
        return f"{origin}{self.format}{f'_C0_{self.c0}' if self.c0 else ''}"

    def sized(self, dtype: Any, stored: Shape = ()) -> "Layout":
        """With the C0 that was stated, or else that of a blocked shape, or else the dtype's."""
        found = stored[-1] if len(stored) >= 4 else 0
        return dataclasses.replace(self, c0=self.c0 or found or _usual_c0(np.dtype(dtype)))

    def suits(self, ndim: int) -> bool:
        """Whether it is meant for a tensor of this rank. A vector is blocked only on request."""
        return ndim >= 2 if self.format == "FRACTAL_NZ" else ndim == 4

    def stored_shape(self, shape: Shape) -> Shape:
        _, split, order = self._steps(shape)
        return tuple(split[axis] for axis in order)

    def pack(self, x: Any, pad: Callable[..., Any] = np.pad) -> Any:
        padded, split, order = self._steps(x.shape)
        x = x[None] if x.ndim == 1 else x
        widths = [(0, full - side) for full, side in zip(padded, x.shape, strict=True)]
        return pad(x, widths).reshape(split).transpose(order)

    def unpack(self, x: Any, shape: Shape) -> Any:
        """The tensor of that shape, without the padding."""
        padded, _, order = self._steps(shape)
        x = x.reshape(self.stored_shape(shape)).transpose(np.argsort(order).tolist())
        return x.reshape(padded)[tuple(map(slice, _at_least_2d(shape)))].reshape(shape)

    def padded_shape(self, stored: Shape) -> Shape:
        """The largest shape that a tensor of this blocked shape can have had."""
        if self.format == "FRACTAL_NZ" and len(stored) >= 4:
            return (*stored[:-4], stored[-3] * _ROWS, stored[-4] * self.c0)
        if self.format == "NC1HWC0" and len(stored) == 5:
            n, c1, h, w, _ = stored
            return (n, c1 * self.c0, h, w) if self.origin == "NCHW" else (n, h, w, c1 * self.c0)
        axes = "[..., N1, M1, 16, C0]" if self.format == "FRACTAL_NZ" else "[N, C1, H, W, C0]"
        raise ValueError(f"the shape {stored} is not one of {self.format}, which is {axes}.")

    def check(self, stored: Shape, shape: Shape) -> None:
        """Raises unless `stored` is flat or blocked, and holds just a tensor of that shape."""

        def fits(layout: Layout) -> bool:
            wanted = layout.stored_shape(shape)
            # CANN's scripts merge the batch axes. An equal shape is that of a plain tensor.
            alike = len(stored) == 1 or (stored[-4:] == wanted[-4:] and stored != shape)
            return stored == wanted or (alike and math.prod(stored) == math.prod(wanted))

        if not fits(self):
            others = (dataclasses.replace(self, c0=c0) for c0 in (16, 8, 32, 64, 4, 2))
            wanted = self.stored_shape(shape)
            remedy = next((f". {other} would fit" for other in others if fits(other)), "")
            raise ValueError(
                f"{self} holds the shape {shape} as {wanted}, which is {math.prod(wanted)} "
                f"values, and this has the shape {stored}{remedy}"
            )

    def _steps(self, shape: Shape) -> tuple[Shape, Shape, Shape]:
        """The padded shape, that with its blocks split off, and the order of those axes."""
        if not shape or (self.format == "NC1HWC0" and len(shape) != 4):
            needs = "an axis" if self.format == "FRACTAL_NZ" else f"the four axes {self.origin}"
            raise ValueError(f"{self.format} needs {needs}, and the shape is {shape}")
        c0 = self.c0
        if self.format == "FRACTAL_NZ":
            *batch, m, n = _at_least_2d(shape)
            m1, n1, b = -(-m // _ROWS), -(-n // c0), len(batch)
            order = (*range(b), b + 2, b, b + 1, b + 3)
            return (*batch, m1 * _ROWS, n1 * c0), (*batch, m1, _ROWS, n1, c0), order
        axis = self.origin.index("C")
        before, c1, after = shape[:axis], -(-shape[axis] // c0), shape[axis + 1 :]
        order = (0, 1, 3, 4, 2) if axis == 1 else (0, 3, 1, 2, 4)
        return (*before, c1 * c0, *after), (*before, c1, c0, *after), order


def _at_least_2d(shape: Shape) -> Shape:
    return (1, *shape) if len(shape) == 1 else shape


def _usual_c0(dtype: np.dtype) -> int:
    """That of CANN's TransData: 32 bytes of values, and no fewer than 16."""
    if dtype.itemsize > 1:
        return 16
    info: Any = {"floating": jnp.finfo, "integer": jnp.iinfo}.get(str(dtypes.kind(dtype)))
    return 64 if info and info(dtype).bits == 4 else 32
