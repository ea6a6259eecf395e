"""The table of rules. Of those that match an op, the first to propose a rewrite wins."""

from jaxops.tools.accelerate.rules import kernels
from jaxops.tools.accelerate.rules.rule import Rule

RULES: list[Rule] = [
    *kernels.RULES,
]
