"""What a rule is: a function that looks at one op of a graph, and may propose a faster form."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from jaxops.tools.accelerate.graph import Node, Value

__all__ = ["NO_KERNEL", "TOO_SMALL", "Node", "Rewrite", "Rule", "Value", "rule"]

NO_KERNEL = "we have no kernel for this case"
TOO_SMALL = "too small to gain"


class Rewrite(NamedTuple):
    reason: str
    """How it gains, in a few words for the report."""
    kernel: Callable[..., Any]
    """From the operands to the node's results. It gets float32 for a half type."""
    operands: Sequence[Value] | None = None
    """The node's own, unless it takes in the work of its producers."""
    widens: bool = True
    """False for a kernel that takes half types as they are."""
    stored: Sequence[Value] = ()
    """Values that XLA must compute once for all their readers."""
    optimised: bool = False
    """True if the rules should see the kernel's ops in turn, as for a loop of the user's code."""


Proposal = Callable[[Node], Rewrite | str | None]
"""Gives a rewrite, the reason for leaving the node, or None if it is not worth a word."""


class Rule(NamedTuple):
    op: str
    """Its name in reports and in `only`."""
    matches: tuple[str, ...]
    """The primitives, or the high-level ones by their class names, that it is shown."""
    propose: Proposal


def rule(op: str, *matches: str) -> Callable[[Proposal], Rule]:
    return lambda propose: Rule(op, matches, propose)
