"""Neither a target nor `golden` gives one chip the values of another."""

import json

import jax
import numpy as np
import pytest

from jaxops import UnsupportedError, cann, golden, random, target
from jaxops.core.registry import OPS
from jaxops.policy import tables
from jaxops.testing import each_soc

SIGNS = np.float32([5, 4, -3, 2, -1, -2])
CALLS = {
    "msb": lambda: cann.sign_bits_pack(SIGNS, 1),
    "lsb": lambda: cann.sign_bits_pack(SIGNS, 1, packing="nonnegative_lsb"),
    "uniform": lambda: random.uniform(1, 4, low=-0.3, high=7.1),
    "counter": lambda: random.uniform(1, 4, counter=5),
    "high_counter": lambda: random.normal(1, 4, counter=2**100),
    "half": lambda: random.uniform(1, 4, "float16"),
    "scaled": lambda: random.uniform(1, 4, "float16", low=-0.3, high=7.1),
    "scaled_dsa": lambda: random.uniform(1, 4, "float16", low=-0.3, high=7.1, stream="dsa"),
    "normal": lambda: random.normal(1, 4, "float16", std=0.3),
    "pytorch": lambda: random.normal(1, 4, stream="pytorch"),
    "integers": lambda: random.integers(1, 4, high=9),
    "dropout": lambda: random.dropout(1, SIGNS),
    "dropout_dsa": lambda: random.dropout(1, SIGNS, stream="dsa"),
    "bernoulli": lambda: random.bernoulli(1),
    "mask": lambda: cann.stateless_drop_out_gen_mask(4, 0.5, 1),
    "mask_dsa": lambda: cann.dsa_gen_bit_mask(4, 0.5, 1),
    "permutation": lambda: random.permutation(1, 4),
    "multinomial": lambda: random.multinomial(1, abs(SIGNS), 2),
}
GIVEN = {
    "310P": "lsb uniform counter high_counter half scaled normal",
    "A2": "lsb uniform half scaled_dsa dropout_dsa mask_dsa",
    "A5": "msb uniform half scaled normal pytorch integers dropout bernoulli mask permutation "
    "multinomial counter high_counter",
}


@pytest.mark.parametrize("soc", GIVEN)
@pytest.mark.parametrize("name", CALLS)
def test_a_target_takes_only_the_values_of_its_chip(soc, name):
    with target(soc):
        if name in GIVEN[soc].split():
            assert jax.eval_shape(CALLS[name]).size
        else:
            with pytest.raises(UnsupportedError):
                jax.eval_shape(CALLS[name])


def test_a_refusal_names_the_remedy():
    with target("A2"):
        with pytest.raises(UnsupportedError, match=r"ascend910b\. Give packing='nonnegative_lsb'"):
            CALLS["msb"]()
        with pytest.raises(UnsupportedError, match=r"launches dsa_gen_bit_mask.*target\(None\)"):
            CALLS["mask"]()
        with pytest.raises(ValueError, match="stream is 'numpy'"):
            random.dropout(1, SIGNS, stream="numpy")


@each_soc()
def test_a_table_names_only_conventions_that_exist(soc):
    known = {name for op in OPS.values() if op.conventions for name in op.conventions.choices}
    for row in tables.load(soc).rows.values():
        assert {*row.conventions} <= {*known, "other"}


@pytest.mark.parametrize(("soc", "byte"), [("A2", 11), ("A5", 47)])
def test_golden_takes_the_convention_of_its_chip(soc, byte, tmp_path):
    golden(cann.sign_bits_pack, tmp_path / "named", soc=soc)(SIGNS, 1)
    with target(soc):
        golden(cann.sign_bits_pack, tmp_path / "targeted")(SIGNS, 1)
    for folder in ("named", "targeted"):
        (result,) = (tmp_path / folder).rglob("golden*.bin")
        assert list(result.read_bytes()) == [byte]


def test_golden_records_the_convention_of_the_default_chip(tmp_path):
    golden("random.dropout", tmp_path / "g", shape=(8,))()
    cases = json.loads((tmp_path / "g" / "manifest.json").read_text())["cases"]
    assert {case["attributes"]["stream"] for case in cases} == {"dsa"}


def test_golden_refuses_the_values_of_another_chip(tmp_path):
    with pytest.raises(UnsupportedError, match="Give stream='dsa'"):
        golden("random.dropout", tmp_path / "g", soc="A2")(stream="pytorch")
    with pytest.raises(UnsupportedError, match="not published"):
        golden("random.permutation", tmp_path / "g", soc="A2", dtype="int32")()
