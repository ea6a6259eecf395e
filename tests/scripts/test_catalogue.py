import numpy as np
import pytest

import jaxops
from jaxops.policy import tables
from scripts import catalogue


def test_the_catalogue_says_what_stands_for_each_operator():
    page = catalogue.page()
    assert "has 361 operators" in page
    assert "| `pack` | `stack` |" in page
    assert "| `trilu` | `tril`, `triu` |" in page
    assert "| `acos_grad` | the derivative of `acos` |" in page
    assert "| `unpack` | `unstack(x, axis=axis)` |" in page
    assert "own kernels read | `hans_decode`, " in page


def test_an_operator_is_here_or_has_a_reason():
    found = catalogue.stand_ins()
    for wrong, name in (({*found} - {"tan"}, "tan"), ({*found, "mem_set"}, "mem_set")):
        with pytest.raises(ValueError, match=f"has a reason: {name}$"):
            catalogue.missing(wrong)


@pytest.mark.parametrize(("expression", "names"), catalogue.DATA["expressions"].items())
def test_an_expression_runs_and_its_operators_have_routes(expression, names):
    vector = expression.startswith("unravel_index")
    x = jaxops.numpy.arange(4).reshape((4,) if vector else (4, 1))
    given = {"x": x, "perm": (1, 0), "k": 1, "axis": 1, "sizes": (2, 2), "slices": np.s_[:1]}
    assert eval(expression, vars(jaxops.numpy) | given | {"value": 7, "dy": 7}) is not None
    assert set(names) <= set(tables.load("A2").rows)


def test_the_catalogue_names_only_ops_of_ours():
    names = {*catalogue.VARIANTS, *catalogue.DATA["derivatives"]}
    assert set(map(tables.row_key, names)) <= set(tables.load("A2").rows)
