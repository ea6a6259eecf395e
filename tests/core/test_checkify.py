from tests.support import python


def test_the_plain_form_is_traced_only_once_checkify_is_imported():
    code = """
import jax, jaxops
traced = jax.jit(lambda x: jaxops.log(x))
traced(1.0)
assert "= log " not in str(jax.make_jaxpr(traced)(1.0))
from jax.experimental import checkify
error, _ = checkify.checkify(traced, checkify.nan_checks)(-1.0)
assert "primitive: log" in error.get()
"""
    run = python(code)
    assert run.returncode == 0, run.stderr
