"""The table of ONNX's ops, which each file of this package adds a family to.

An op is a function that takes the node's inputs by position and its attributes by name, so an input
that was an attribute in an older opset is one parameter. ONNX's schema supplies the defaults. What
the signature has no parameter for is refused at load, and so is a value outside a `Literal`.

Three more keywords are given to a function that has them: `version`, the opset that last changed
the op; `outputs`, how many results the node has; and `node`, the serialized node with its opset.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeVar

from numpy.lib.array_utils import normalize_axis_index

F = TypeVar("F", bound=Callable[..., Any])
Flag = Literal[0, 1]
Ints = Sequence[int]

OLDEST_OPSET = 7  # before it, broadcasting was another thing
NEWEST_OPSET = 29  # a later one may change what an op means


class Operand(NamedTuple):
    """What is known of a value at load."""

    weights: frozenset[str] | None = None
    """The float initializers that it is made of, or None if it depends on the inputs' values."""
    value: Any = None
    """Its array, if the file holds it."""


Objection = Callable[[Mapping[str, Any], Mapping[int, Operand]], str | None]


@dataclass(frozen=True, eq=False)
class Rule:
    """How to run an op.

    Attributes:
        function: See the module's docstring.
        static: The positions of the inputs that decide a shape. They come as Python numbers.
        inspects: The positions of the inputs whose values it uses if it can see them.
        widens: Whether floats narrower than float32 come as float32.
        compiles: Whether an eager call may compile it as one program.
        since: The first opset whose meaning it has.
        objection: From the attributes and the given operands by position, why a node is refused.
    """

    function: Callable[..., Any]
    static: tuple[int, ...] = ()
    inspects: tuple[int, ...] = ()
    widens: bool = True
    compiles: bool = True
    since: int = OLDEST_OPSET
    objection: Objection | None = None


RULES: dict[str, Rule] = {}


def op(*names: str, **options: Any) -> Callable[[F], F]:
    """A decorator that enters a function in the table. `Rule` explains the options."""
    options.setdefault("compiles", "inspects" not in options)

    def register(function: F) -> F:
        RULES.update(dict.fromkeys(names, Rule(function, **options)))
        return function

    return register


def movement(*names: str, **options: Any) -> Callable[[F], F]:
    """`op`, for one that computes nothing and so keeps its operands' types."""
    return op(*names, widens=False, **options)


def axis_of(axis: int, rank: int) -> int:
    return int(normalize_axis_index(axis, rank))


def scalar(value: Any) -> Any:
    """A static operand that is one number. Exporters write it with rank 0 or 1."""
    if isinstance(value, tuple) and len(value) != 1:
        raise ValueError(f"expected one number, not {list(value)}.")
    return value[0] if isinstance(value, tuple) else value


def vector(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)
