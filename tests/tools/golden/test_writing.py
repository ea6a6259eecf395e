"""What `golden` writes, against NumPy, SciPy and mpmath."""

import errno
import hashlib
import itertools
import os

import jax
import jax.numpy as jnp
import mpmath
import numpy as np
import pytest
from jax import ShapeDtypeStruct as Type
from jax.extend.core import Primitive
from scipy import special

import jaxops
from tests.support import assert_identical
from tests.tools.golden.support import cases, contents


def only_case(folder):
    ((inputs, goldens),) = cases(folder).values()
    return *inputs.values(), *goldens.values()


def test_a_golden_is_the_exact_value_rounded_once(tmp_path):
    jaxops.golden("aclnnTan", tmp_path, dtype="float32", shape=300, hard=True)()
    x, y = only_case(tmp_path)
    with mpmath.workprec(100):
        assert y.tolist() == [float(mpmath.fadd(mpmath.tan(v), 0, prec=24)) for v in x.tolist()]
    assert {np.float32(np.pi / 2), np.nextafter(np.float32(np.pi / 2), 0)} <= set(x)


def test_a_float64_golden_is_computed_wider_still(tmp_path):
    """SciPy's is wrong in its first digit beside a pole."""
    jaxops.golden("digamma", tmp_path, dtype="float64", shape=100, hard=True)()
    x, y = only_case(tmp_path)
    with mpmath.workprec(200):
        assert y[x == -1 - 2**-52].tolist() == [float(mpmath.digamma(-1 - 2**-52))]


def test_bfloat16_is_not_rounded_by_way_of_float32(tmp_path):
    jaxops.golden(lambda x: x + 2.0**-8 + 2.0**-40, tmp_path)(jnp.ones(1, jnp.bfloat16))
    assert only_case(tmp_path)[1].tolist() == [1 + 2**-7]


def test_the_chip_chooses_the_dtypes(tmp_path):
    jaxops.golden("Ceil", tmp_path / "a2", soc="A2", shape=2)()
    with jaxops.target("ascend310p"):
        jaxops.golden(jaxops.ceil, tmp_path / "310p", shape=2)()
        jaxops.golden("ceil", tmp_path / "refused", dtype="bfloat16", shape=2)()
    assert list(cases(tmp_path / "a2")) == ["float16", "bfloat16", "float32"]
    assert list(cases(tmp_path / "310p")) == ["float16", "float32"]
    assert set(contents(tmp_path / "refused")) == {"input_x.bin", "golden.bin", "manifest.json"}


def test_the_same_seed_gives_the_same_bytes(tmp_path):
    def digest(name, **options):
        jaxops.golden("atan2", tmp_path / name, shape=(3, 700), special=True, **options)()
        return contents(tmp_path / name)

    first = digest("first", dtype="float16", seed=7)
    with jax.enable_x64(True):
        assert digest("again", dtype="float16", seed=7) == first
    among = digest("among", dtype=["float32", "float16"], seed=7)
    assert among["float16/input_x2.bin"] == first["input_x2.bin"]
    assert digest("other", dtype="float16")["input_x2.bin"] != first["input_x2.bin"]
    stored = b"".join(first[name] for name in ("input_x1.bin", "input_x2.bin", "golden.bin"))
    assert hashlib.sha256(stored).hexdigest()[:16] == "8a7753fcd64dc668"


def test_keywords_replace_those_of_the_usual_call(tmp_path):
    data = jaxops.golden("TopK", tmp_path, dtype="float32", shape=(2, 9))(k=5)
    x, values, indices = only_case(tmp_path)
    assert_identical(values, -np.sort(-x)[:, :5])
    assert indices.tolist() == np.argsort(-x)[:, :5].tolist()
    assert data.manifest["cases"][0]["attributes"] == {"k": 5}


def test_a_keyword_that_the_reference_lacks(tmp_path):
    jaxops.golden("pow", tmp_path, dtype="float16", shape=9)(x2=3)
    x, y = only_case(tmp_path)
    assert_identical(y, (x.astype(float) ** 3).astype(np.float16))


def test_an_exact_op_on_given_values_keeps_the_edges_of_its_dtype(tmp_path):
    """The middle edge is 0.0999756 in float16, so that this value is in the upper bin."""
    jaxops.golden("histogram", tmp_path)(np.float16([0.1]), bins=2, range=(0, 0.2))
    assert only_case(tmp_path)[1].tolist() == [0, 1]


def test_ranges_and_shapes_for_each_operand(tmp_path):
    options = {"shape": [(50, 1), 40], "range": [(0.1, 0.3), (-5, -4)]}
    jaxops.golden("add", tmp_path, dtype="bfloat16", **options)()
    x, y, total = (v.astype(float) for v in only_case(tmp_path))
    assert (0.1 <= x.min() < x.max() <= 0.3, -5 <= y.min() < y.max() <= -4) == (True, True)
    np.testing.assert_allclose(total, x + y, rtol=2**-8)


def test_integers_stay_where_the_op_is_defined_and_keep_64_bits(tmp_path):
    jaxops.golden("floor_divide", tmp_path / "a", dtype="int8", shape=500)()
    assert only_case(tmp_path / "a")[1].all()
    jaxops.golden("negative", tmp_path / "b", dtype="int64", shape=50, range=(2**62, 2**62 + 1))()
    assert set(only_case(tmp_path / "b")[1].tolist()) == {-(2**62), -(2**62) - 1}


def test_special_values_meet_in_every_pair(tmp_path):
    jaxops.golden("equal", tmp_path, dtype="float16", shape=2000, special=True)()
    x, y, equal = only_case(tmp_path)
    pairs = set(zip(map(str, x), map(str, y), strict=True))
    assert {("-0.0", "0.0"), ("nan", "nan"), ("inf", "6e-08")} <= pairs
    assert_identical(equal, x == y)
    assert 0.1 < equal[1000:].mean() < 0.5


def test_the_suite_has_the_shapes_that_break_tiling(tmp_path):
    jaxops.golden("maximum", tmp_path / "a", dtype="float16", suite=True)()
    assert {"1", "15", "16", "17", "8x2051", "0", "3x1_1x17"} <= set(cases(tmp_path / "a"))
    data = jaxops.golden("max", tmp_path / "b", dtype="float32", suite=True)()
    assert {"7", "8", "9"} <= set(cases(tmp_path / "b"))
    assert data.notes == ["Left out, since the function refuses the shape: 0 and 3x0."]


def rms_norm(x, gamma, eps=1e-9):
    scale = jax.lax.rsqrt(jnp.mean(x * x, -1, keepdims=True) + eps)
    return {"y": x * scale * gamma, "scale": scale.astype(jnp.float32)}


def test_a_function_is_computed_wide_with_its_constants_as_written(tmp_path):
    """In float16 both the squares and `eps` would be zero."""
    write = jaxops.golden(rms_norm, tmp_path, range=[(-1e-4, 1e-4), (1, 2)])
    write(Type((2, 64), "float16"), Type((64,), "float16"))
    inputs, goldens = cases(tmp_path)[""]
    x, gamma = (inputs[name].astype(float) for name in ("x", "gamma"))
    scale = (np.mean(x * x, -1, keepdims=True) + 1e-9) ** -0.5
    assert_identical(goldens["scale"], scale.astype(np.float32))
    assert_identical(goldens["y"], (x * scale * gamma).astype(np.float16))


def test_the_suite_of_a_function_moves_the_axes_that_must_agree(tmp_path):
    write = jaxops.golden(lambda x, w: x * w, tmp_path, suite=True, dtype="float16")
    write(Type((2, 64), "float32"), Type((64,), "float32"))
    inputs, goldens = cases(tmp_path)["2x17_17"]
    assert_identical(goldens["result"], inputs["x"] * inputs["w"])
    assert inputs["w"].dtype == np.float16


def test_the_backward_case_of_an_op(tmp_path):
    jaxops.golden("xlogy", tmp_path, dtype="float32", shape=[(3, 5), 5], grad=True)()
    inputs, goldens = cases(tmp_path)["backward"]
    x, y, result, cotangent = (v.astype(float) for v in inputs.values())
    assert_identical(result.astype(np.float32), special.xlogy(x, y).astype(np.float32))
    assert_identical(goldens["grad_x"], (cotangent * np.log(y)).astype(np.float32))
    assert_identical(goldens["grad_y"], (cotangent * x / y).sum(0).astype(np.float32))


def test_pytrees_keys_and_given_arrays(tmp_path):
    def dropout(params, key, *, rate):
        return params["W"] * params["w"] * jax.random.bernoulli(key, 1 - rate, (8,))

    params = {"w": np.full(8, 1 + 2.0**-40), "W": np.arange(8.0)}
    jaxops.golden(dropout, tmp_path)(params, jax.random.key(3), rate=0.0)
    assert len({name.lower() for name in contents(tmp_path)}) == 5
    *_, key, y = only_case(tmp_path)
    assert key.tolist() == [0, 3]
    assert_identical(y, params["w"] * params["W"])


def test_whatever_weakens_the_test_is_noted(tmp_path):
    def notes(name, fn, **options):
        return " ".join(jaxops.golden(fn, tmp_path / name, dtype="float32", **options)().notes)

    assert "golden.bin is all zero" in notes("a", "prod")
    assert "mostly NaN" in notes("b", "log", shape=9, range=(-9, -1))
    assert "pure_callback at test_writing.py" in notes(
        "c", lambda x: jax.pure_callback(np.sin, x, x), shape=3
    )


def test_nothing_is_overwritten_unasked(tmp_path):
    (tmp_path / "golden.bin").write_bytes(b"mine")
    with pytest.raises(FileExistsError, match=r"golden.bin exists.*--force"):
        jaxops.golden("ceil", tmp_path, dtype="float32", shape=2)()
    assert list(tmp_path.iterdir()) == [tmp_path / "golden.bin"]
    jaxops.golden("ceil", tmp_path, shape=2)()
    before = contents(tmp_path)
    with pytest.raises(FileExistsError, match=r"manifest.json exists"):
        jaxops.golden("ceil", tmp_path, dtype="float64", shape=2)()
    with pytest.raises(ValueError, match="axis"):
        jaxops.golden("sum", tmp_path, shape=2, force=True)(axis=3)
    assert contents(tmp_path) == before
    jaxops.golden("ceil", tmp_path, soc="310p", shape=2, force=True)()
    assert not (tmp_path / "bfloat16").exists()
    assert (tmp_path / "golden.bin").read_bytes() == b"mine"


def test_a_disk_that_fails_at_any_step_leaves_the_earlier_data(tmp_path, monkeypatch):
    jaxops.golden("ceil", tmp_path, dtype="float32", shape=2)()
    before, replace = contents(tmp_path), os.replace
    for failing in range(9):  # three files are written, three moved aside, and three moved in
        calls = itertools.count()

        def failing_once(*paths, calls=calls, failing=failing):
            if next(calls) == failing:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            replace(*paths)

        monkeypatch.setattr(os, "replace", failing_once)
        with pytest.raises(OSError, match="No space"):
            jaxops.golden("floor", tmp_path, dtype="float32", shape=2, force=True)()
        assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("fn", "options", "message"),
    [
        ("tann", {}, "the nearest are tan"),
        ("tan", {"shape": (1 << 20, 1 << 20)}, "past the limit"),
        ("tan", {"shape": [(2,), (3,)]}, "there are 2 shapes"),
        ("tan", {"range": (2, 1)}, "the lower first"),
        ("tan", {"dtype": "uint8", "range": (-3, -1)}, "uint8 has no value from -3 to -1"),
        ("tan", {"dtype": "float64", "standard": "cann-mixed", "shape": 1}, "sets no limits"),
        ("gcd", {"dtype": "float32"}, "gcd does not take float32"),
        ("gcd", {"dtype": "int32", "grad": True, "shape": 1}, "a gradient needs a float"),
        ("add", {"hard": True}, "no hard inputs are known for add"),
        ("precision_compare", {"soc": "310p"}, "in any dtype"),
        (lambda x: None, {}, "returns no array"),
    ],
)
def test_bad_input_is_named_and_leaves_nothing(tmp_path, fn, options, message):
    with pytest.raises(ValueError, match=message):
        jaxops.golden(fn, tmp_path / "new" / "case", **options)()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "quantize",
    [
        lambda x: x.astype(jnp.float8_e4m3fn).astype(x.dtype),
        lambda x: jax.lax.reduce_precision(x, 5, 3),
    ],
)
def test_quantization_is_kept(tmp_path, quantize):
    jaxops.golden(quantize, tmp_path)(np.float32([0.3, 1.1, 1.0625]))
    assert only_case(tmp_path)[1].tolist() == [0.3125, 1.125, 1]
    jaxops.golden(lambda x: quantize(x + 2.0**-40), tmp_path, force=True)(np.float32([1.0625]))
    assert only_case(tmp_path)[1].tolist() == [1.125]


@pytest.mark.parametrize(
    ("fn", "options", "keywords", "note"),
    [
        (lambda p, g: p - 1e-3 * g, {"standard": "cann-mixed"}, {}, "so near to the input p"),
        (lambda p, g: p - 1e-3 * g, {}, {}, None),
        (jax.nn.softmax, {"standard": "cann-mixed"}, {}, "so near to zero"),
        (lambda x: jnp.round(x * 127).astype("int8"), {}, {}, "missed by the function itself"),
        (lambda x: x + 256 - 256, {}, {}, "missed by the function itself"),
        ("astype", {"special": True}, {"dtype": "int32"}, "cannot hold"),
        ("astype", {}, {"dtype": "uint8"}, "cannot hold"),
        ("astype", {"range": (-128.9, 127.9)}, {"dtype": "int8"}, None),
        (jax.nn.softmax, {}, {}, None),
        (lambda x: x, {"special": True}, {}, None),
    ],
)
def test_a_likely_false_pass_or_false_alarm_is_noted(tmp_path, fn, options, keywords, note):
    data = jaxops.golden(fn, tmp_path, dtype="float16", shape=2048, **options)(**keywords)
    assert [note in text for text in data.notes] == [True] * bool(note)


def test_an_effect_happens_once(tmp_path):
    seen = []
    jaxops.golden(lambda x: (jax.debug.callback(seen.append, x), 2 * x), tmp_path, shape=2)()
    jax.effects_barrier()
    assert len(seen) == 1


def test_an_output_of_an_earlier_run_is_kept_and_noted(tmp_path):
    (tmp_path / "output.bin").write_bytes(b"mine")
    (note,) = jaxops.golden("ceil", tmp_path, dtype="float32", shape=9)().notes
    assert note.startswith("output.bin is from an earlier run")
    assert (tmp_path / "output.bin").read_bytes() == b"mine"


def test_a_function_that_the_cpu_runs_only_wide(tmp_path):
    def root(x):
        if x.dtype != np.float64:
            raise NotImplementedError(x.dtype)
        return jnp.sqrt(x)

    primitive = Primitive("root")
    primitive.def_abstract_eval(lambda x: x)
    primitive.def_impl(root)
    jaxops.golden(lambda x: primitive.bind(x), tmp_path)(np.float16([4]))
    assert only_case(tmp_path)[1].tolist() == [2]


def test_a_name_of_cann_finds_its_op_and_a_variant_points_to_it(tmp_path):
    data = jaxops.golden("stateless_bernoulli", tmp_path, dtype="float32", shape=4)()
    assert data.manifest["function"] == "random.bernoulli"
    for variant, op in {"StatelessUniform": "random.uniform", "top_k_v2": "top_k"}.items():
        with pytest.raises(ValueError, match=f"a variant of what jaxops calls {op}"):
            jaxops.golden(variant, tmp_path)


@pytest.mark.parametrize(
    ("op", "note"), [("Segsum", "No input has the shape [1, 300]"), ("top_k", "equal elements")]
)
def test_a_replaced_shape_and_an_open_choice_are_noted(op, note, tmp_path):
    assert note in " ".join(jaxops.golden(op, tmp_path, dtype="float32", shape=(1, 300))().notes)
