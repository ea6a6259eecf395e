"""The ops that stand for the others in the tests of transformations."""

import jax
from jax.extend.core import jaxprs_in_params

from jaxops.core.primitives import PLAIN
from jaxops.opinfo.database import INFOS
from tests.support import ONE_OF_EACH_KIND, host_operands

RULES = (
    *("_jvp_rule", "_partials", "_linear", "_transpose_rule"),
    *("_batched", "_dtype", "_when_differentiated"),
)


def kinds_in(jaxpr):
    """A primitive's kind is what decides its path through the rules in `core.primitives`."""
    for eqn in jaxpr.eqns:
        if eqn.primitive in PLAIN:
            definition = PLAIN[eqn.primitive].__self__
            yield (
                type(definition).__name__,
                *(rule for rule in RULES if getattr(definition, rule, None)),
                "several operands" if len(eqn.invars) > 1 else "one operand",
                "several results" if eqn.primitive.multiple_results else "one result",
            )
        for inner in jaxprs_in_params(eqn.params):
            yield from kinds_in(inner)


def test_an_op_stands_for_each_kind_of_primitive():
    kinds = {
        name: set(kinds_in(jax.make_jaxpr(op.sample)(*host_operands(op, (4, 4))).jaxpr))
        for name, op in INFOS.items()
    }
    covered = set().union(*(kinds[name] for name in ONE_OF_EACH_KIND))
    missing = {name: found - covered for name, found in kinds.items() if found - covered}
    assert not missing, "Add one of these ops to ONE_OF_EACH_KIND."
