"""What an accelerated function takes and returns."""

import fractions
import inspect
import math
from functools import partial

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import NamedSharding, PartitionSpec

import jaxops
from jaxops import accelerate
from jaxops.jaxpr.transformation import Transformation
from tests.tools.accelerate.support import ONE, Counted, Plain, assert_close, data, kernels

pytestmark = pytest.mark.usefixtures("winning")
X = data()


def test_it_keeps_the_signature_and_passes_on_what_is_not_an_array():
    def function(x, /, name, *, flag=False, nothing=None):
        """Its docstring."""
        return {"y": -x if flag else x, "name": name.upper(), "count": 3, "nothing": nothing}

    fast = accelerate(function)
    assert (fast.__name__, fast.__doc__) == ("function", "Its docstring.")
    assert inspect.signature(fast) == inspect.signature(function)
    result = fast(X, name="a", flag=True)
    assert_close(result.pop("y"), -X)
    assert result == {"name": "A", "count": 3, "nothing": None}
    assert type(result["count"]) is int


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit])
def test_calls_do_not_retrace_even_for_a_new_float(wrap):
    traces = []

    def function(x, scale):
        traces.append(1)
        return jnp.tan(x) * scale

    fast = accelerate(wrap(function))
    for scale in (1.0, 1.0, 2.5):
        assert_close(fast(X, scale), np.tan(X) * np.float32(scale))
    assert len(traces) == 1


def test_a_scalar_whose_value_is_needed_is_static():
    def function(x, n, scale):
        return x[:n] * (math.copysign(2, scale) if scale == 0 else scale)

    for f in (function, jax.jit(function, static_argnums=(1, 2))):
        fast = accelerate(f)
        for n, scale in [(2, 3.0), (3, 3.0), (3, 4.0), (np.int64(1), 0.0)]:
            assert_close(fast(X, n, scale), X[:n] * np.float32(scale or 2))
    assert_close(accelerate(function)(X, 1, -0.0), X[:1] * -2)


def test_equal_statics_of_different_types_are_told_apart():
    fast = accelerate(lambda options: jnp.asarray(options[0]))
    assert [fast([x]).dtype.kind for x in (1, 1.0, True)] == ["i", "f", "b"]
    assert [np.signbit(fast([x])) for x in (0.0, -0.0)] == [False, True]


def test_an_array_of_text_is_static():
    length = accelerate(lambda names, x: len(names[0]) * x)
    assert [length(np.array([name]), jnp.ones(())) for name in ("a", "bc")] == [1, 2]


def test_it_decorates_a_method():
    assert_close([Plain([2]).method(X), Plain([3]).method(X)], [X * 2, X * 3])


def test_equinox_modules_keep_their_fields():
    layers = [eqx.nn.Linear(64, 64, key=jax.random.key(0)), eqx.nn.Dropout(0.25)]
    model = eqx.nn.Sequential([*layers, eqx.nn.Lambda(jnp.tan)])

    def update(model, x, key):
        slopes = eqx.filter_grad(lambda m: m(x / 9, key=key).sum())(model)
        return eqx.apply_updates(model, slopes)

    fast, plain = (
        f(model, X, jax.random.key(1)) for f in (accelerate(update), eqx.filter_jit(update))
    )
    assert fast.layers[1].p == 0.25
    assert fast.layers[2].fn is jnp.tan
    assert_close(eqx.filter(fast, eqx.is_array), eqx.filter(plain, eqx.is_array), rtol=1e-4)


def test_it_may_close_over_tracers():
    def outer(scale):
        return accelerate(lambda x: jnp.tan(x * scale).sum())(jnp.asarray(X) * scale)

    expected = (2 * X / np.cos(X) ** 2).sum()
    with jax.checking_leaks():
        assert_close(jax.jit(jax.grad(outer))(1.0), expected)
    assert_close(jax.grad(outer)(1.0), expected)


def test_a_jitted_function_still_donates():
    x, y = jnp.asarray(X) + 0, jnp.asarray(X) + 0
    result = accelerate(jax.jit(lambda x, y: x + jnp.tan(y), donate_argnums=1))(x, y)
    assert (x.is_deleted(), y.is_deleted()) == (False, True)
    assert_close(result, X + np.tan(X))


@pytest.mark.parametrize("max_ulp", [None, 1])
def test_types_are_kept(max_ulp):
    def function(x):
        return jnp.tan(1.0), jnp.tan(x), x ** jnp.arange(x.size), jnp.argmax(x), x.astype(int) % 3

    for x64 in (False, True):
        with jax.enable_x64(x64), jax.numpy_rank_promotion("raise"):
            for x in (X.astype(float), X.astype(jnp.bfloat16)):
                fast = jax.jit(accelerate(function, max_ulp=max_ulp))
                assert fast.trace(x).jaxpr.out_avals == jax.make_jaxpr(function)(x).out_avals
                fast.lower(x)


def test_it_runs_with_jit_disabled():
    with jax.disable_jit():
        assert_close(accelerate(jnp.tan)(X), np.tan(X))


def test_the_function_s_own_error_comes_through_and_is_not_remembered():
    fast = accelerate(lambda x, scale: x.reshape(8, 8) * scale)
    with pytest.raises(TypeError, match="cannot reshape"):
        fast(X[:3], 2.0)
    assert_close(fast(X, 2.0), X.reshape(8, 8) * 2)


@pytest.mark.parametrize(
    ("only", "ops"),
    [
        ("tan", {"tan"}),
        (jnp.arctan, {"atan"}),
        (["arctan", jaxops.tan], {"tan", "atan"}),
        (iter(["argsort"]), {"sort"}),
        ([], set()),
    ],
)
def test_only_takes_names_aliases_and_functions(only, ops):
    assert kernels(accelerate(lambda x: jnp.tan(jnp.arctan(x)).argsort(), only=only), X) == ops


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (partial(accelerate, X), TypeError, "takes a function"),
        (partial(accelerate, abs, only=["tna"]), ValueError, "'tna'.*Did you mean 'tan'"),
        (partial(accelerate, abs, only="add"), ValueError, "'add'.*Choose from acos"),
        (partial(accelerate, abs, only=3), ValueError, "'3'"),
        (partial(accelerate, abs, max_ulp=0), ValueError, "at least 0.5"),
        (partial(accelerate, abs, max_ulp=math.nan), ValueError, "at least 0.5"),
        (partial(accelerate, abs, max_ulp="1"), TypeError, "a number"),
    ],
)
def test_bad_options_are_named(call, error, message):
    with pytest.raises(error, match=f"accelerate: .*{message}"):
        call()


@pytest.mark.parametrize("kind", [ValueError, TypeError, AssertionError])
def test_an_error_is_not_retried(kind):
    def function(x, scale):
        raise kind(f"{x} times {scale} is no float")

    fast = Counted(function)
    with pytest.raises(kind, match="is no float"):
        fast(X, 2.0)
    assert fast.traces == 1


def checked(scale):
    if not isinstance(scale, float):
        raise TypeError("it takes a float")
    return scale


def reworded(scale):
    try:
        return float(scale)
    except TypeError:
        raise ValueError("it takes a float") from None


@pytest.mark.parametrize(
    "use",
    [
        lambda s: 2 if s > 1 else 0,
        lambda s: math.sqrt(s * s),
        lambda s: np.abs(s),
        lambda s: {2.0: 2}[s],
        lambda s: 2 * s.is_integer(),
        lambda s: len(jnp.arange(s)),
        lambda s: fractions.Fraction(s).numerator,
        checked,
        reworded,
        lambda s: float(f"{s:.1f}"),
        lambda s: jax.jit(lambda s: s, static_argnums=0)(s),
    ],
)
def test_a_float_is_static_where_its_value_is_asked_for(use):
    fast = Counted(lambda x, scale: x * use(scale))
    assert [fast(ONE, 2.0), fast(ONE, 2.0), fast.traces] == [2, 2, 2]


@pytest.mark.parametrize("use", [jnp.ones, lambda n: X[:n], lambda n: jnp.asarray(X)[:n], range])
def test_a_numpy_integer_may_be_a_size(use):
    assert accelerate(lambda n: len(use(n)))(np.int64(3)) == 3


def test_a_value_may_be_needed_for_one_shape_alone():
    fast = accelerate(lambda x, scale: x * (scale if x.ndim else float(scale)))
    assert [fast(x, 2.0).sum() for x in (jnp.ones(2), jnp.ones(()), jnp.ones(2))] == [4, 2, 4]


UNKNOWN = {"xla_no_such_option": True}


def outcome(call):
    try:
        return call().tolist()
    except Exception as error:
        return type(error), "xla_no_such_option" in str(error)


@pytest.mark.parametrize("outer", [lambda f: f, jax.jit, jax.vmap, jax.jacfwd])
@pytest.mark.parametrize("options", [UNKNOWN, {"xla_cpu_enable_fast_min_max": False}])
def test_a_jitted_function_s_options_go_where_they_would(outer, options):
    jitted, x = jax.jit(lambda x: x + 1, compiler_options=options), jnp.ones(2)
    assert outcome(lambda: outer(accelerate(jitted))(x)) == outcome(lambda: outer(jitted)(x))


@pytest.mark.parametrize("extra", [(), ("static",)])
def test_a_jitted_function_s_shardings_are_kept(extra):
    mesh = jax.make_mesh((2,), ("x",), (jax.sharding.AxisType.Auto,))
    split, whole = (NamedSharding(mesh, PartitionSpec(*axes)) for axes in (["x"], []))
    for options in ({"in_shardings": split}, {"in_shardings": split, "out_shardings": whole}):
        static = tuple(range(1, 1 + len(extra)))
        jitted = jax.jit(lambda x, *_: x + 1, static_argnums=static, **options)
        assert accelerate(jitted)(X, *extra).sharding == jitted(X, *extra).sharding


@pytest.mark.filterwarnings("ignore:backend and device:DeprecationWarning")
def test_a_jitted_function_s_device_is_kept():
    device = jax.devices()[1]
    assert accelerate(jax.jit(lambda x: x + 1, device=device))(X).devices() == {device}


def test_added_options_are_for_outermost_calls_and_follow_the_program():
    fast = Counted(
        lax.neg, compiler_options=lambda jaxpr: UNKNOWN if jaxpr.in_avals[0].ndim else {}
    )
    x = jnp.ones(2)
    assert fast(x[0]) == -1
    with pytest.raises(Exception, match="xla_no_such_option"):
        fast(x)
    assert (fast(x[0]), jax.jit(fast)(x)[0], jax.jvp(fast, (x,), (x,))[1][0]) == (-1, -1, -1)


def test_the_function_s_own_options_win():
    name = "xla_cpu_enable_fast_min_max"
    jitted = jax.jit(lambda x: -x, compiler_options={name: False})
    assert Transformation(jitted, compiler_options=lambda _: {name: "no bool"})((ONE,), {}) == -1
