"""The geometry that convolutions and pools share."""

from typing import Literal, NamedTuple

from jaxops.frontends.onnx.ops.table import Ints

AutoPad = Literal["NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"]


class Window(NamedTuple):
    """Each field has an entry for each spatial axis."""

    kernel: Ints
    strides: Ints
    dilations: Ints
    pads: list[tuple[int, int]]

    @property
    def spans(self) -> list[int]:
        return [(k - 1) * d + 1 for k, d in zip(self.kernel, self.dilations, strict=True)]


def window(
    sizes: Ints,
    kernel: Ints,
    strides: Ints | None,
    dilations: Ints | None,
    pads: Ints | None,
    auto_pad: str = "NOTSET",
) -> Window:
    rank = len(sizes)
    pads = pads if pads and auto_pad == "NOTSET" else [0] * (2 * rank)
    strides, dilations = strides or [1] * rank, dilations or [1] * rank
    if {len(kernel), len(strides), len(dilations), len(pads) / 2} != {rank}:
        raise ValueError(f"its window does not have the {rank} spatial axes of its operand.")
    found = Window(kernel, strides, dilations, list(zip(pads[:rank], pads[rank:], strict=True)))
    if not auto_pad.startswith("SAME"):
        return found
    axes = zip(sizes, strides, found.spans, strict=True)
    totals = (max((-(-n // stride) - 1) * stride + span - n, 0) for n, stride, span in axes)
    return found._replace(pads=[halves(total, auto_pad == "SAME_UPPER") for total in totals])


def halves(total: int, upper: bool) -> tuple[int, int]:
    """Padding for both ends. What is odd goes to the upper end, or else to the lower."""
    less = total // 2
    return (less, total - less) if upper else (total - less, less)
