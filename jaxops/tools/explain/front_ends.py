"""What a report says differently for each kind of program."""

from typing import Literal, NamedTuple

FrontEnd = Literal["jax", "torch", "onnx"]


class Wording(NamedTuple):
    limit: str
    """What the verdict rests on."""
    adapt: str
    """What fixes a refusal or a fallback."""
    drift: str
    """What finds an overflow."""


WORDING: dict[FrontEnd, Wording] = {
    "jax": Wording(
        "CANN's single-op rules, applied to each primitive: a graph compiler may fuse or rewrite "
        "them, and nothing was checked on hardware.",
        "`jaxops.adapt(fn, soc)(*args)` rewrites the program for the chip, and measures what that "
        "loses.",
        "`jaxops.drift(fn)(*args)` or `jaxops.adapt(fn, soc)(*args)` checks for that.",
    ),
    "torch": Wording(
        "CANN's single-op rules, applied to each op that eager torch_npu would receive for these "
        "arguments. Nothing was checked on hardware.",
        "For inference, `jaxops.adapt_onnx(module, soc)(*args)` exports the module with floats "
        "that the chip takes, and measures what that loses.",
        "`jaxops.drift(module)(*args)` checks inference for that.",
    ),
    "onnx": Wording(
        "CANN's single-op rules, applied to each node: ATC may fuse or rewrite them, and nothing "
        "was checked with ATC or on hardware.",
        "`jaxops adapt` converts the graph's floats for the chip, and measures what that loses.",
        "`jaxops drift` checks for that.",
    ),
}
