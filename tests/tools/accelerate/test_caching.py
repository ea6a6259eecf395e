"""When an accelerated function is traced and compiled again, and what it keeps alive."""

import array
import collections
import dataclasses
import functools
import gc
import threading
import types
import weakref
from functools import partial

import equinox as eqx
import hypothesis
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import strategies as st
from jax import lax

from jaxops import accelerate
from tests.tools.accelerate.support import ONE, Counted, Plain, assert_close, data

pytestmark = pytest.mark.usefixtures("winning")
X = data()


@dataclasses.dataclass
class Unhashable:
    scales: list


@pytest.mark.parametrize("holder", [Unhashable, Plain])
@pytest.mark.parametrize("container", [list, np.array])
def test_a_changed_object_is_noticed(holder, container):
    traces, settings = [], holder(container([2.0]))
    fast = accelerate(lambda x, settings: traces.append(1) or x * float(settings.scales[0]))
    for scale in (2.0, 2.0, 3.0):
        settings.scales[0] = scale
        assert_close(fast(X, settings), X * np.float32(scale))
    assert len(traces) == 2


def test_a_change_inside_a_partial_or_on_a_container_is_noticed():
    class Settings(dict):
        scale = 1

    settings, call = Settings(), accelerate(lambda f, x: f(x))
    scaled = functools.partial(lambda settings, x: settings.scale * x, settings)
    assert call(scaled, jnp.ones(())) == 1
    settings.scale = 2
    assert call(scaled, jnp.ones(())) == 2


class Box:
    def __init__(self, item):
        self.item = item


class Slotted:
    __slots__ = ("__item",)

    def __init__(self, item):
        self.__item = item

    item = property(lambda self: self.__item)


class Inherited(Slotted):
    __slots__ = ("unset",)


class AlwaysEqual(Box):
    def __hash__(self):
        return 0

    def __eq__(self, other):
        return True


class Opaque(Box):
    def __init__(self, item):
        self.item, self.lock = item, threading.Lock()


@dataclasses.dataclass(frozen=True)
class Frozen:
    item: object


@jax.tree_util.register_static
class Static(Box):
    pass


class Module(eqx.Module):
    box: Box = eqx.field(static=True)


def first(x):
    return x[0]


def item(x):
    return x.item


def called(x):
    return x()


# Each puts a value into something, and takes it out again.
HOLDERS = {
    **{
        kind.__name__: (kind, item)
        for kind in (Box, Inherited, AlwaysEqual, Opaque, Frozen, Static)
    },
    "named tuple": (collections.namedtuple("Named", "item"), item),
    "namespace": (lambda x: types.SimpleNamespace(item=x), item),
    "list": (lambda x: [x], first),
    "deque": (lambda x: collections.deque([x]), first),
    "dict key": (lambda x: {Box(x): None}, lambda x: next(iter(x)).item),
    "set": (lambda x: frozenset({Box(x)}), lambda x: next(iter(x)).item),
    "static field": (lambda x: Module(Box(x)), lambda x: x.box.item),
    "closure": (lambda x: lambda: x, called),
    "default": (lambda x: lambda x=x: x, called),
    "partial": (lambda x: partial(item, Box(x)), called),
    "method": (lambda x: types.MethodType(item, Box(x)), called),
    "builtin method": (lambda x: [x].copy, lambda x: x()[0]),
    "class": (lambda x: type("Settings", (), {"item": [x]}), lambda x: x.item[0]),
    "class attribute": (lambda x: type("Settings", (), {"item": [x]})(), lambda x: x.item[0]),
    "property": (lambda x: type("Settings", (), {"item": property(lambda _: x)})(), item),
    "array of objects": (lambda x: np.array([Box(x)]), lambda x: x[0].item),
}
CELLS = {"list": list, "NumPy": np.array, "C": partial(array.array, "d")}


def assert_follows(names, cell, wrap=lambda f: f):
    cell = CELLS[cell]([0.0])
    argument = Box(cell)
    for name in names:
        argument = HOLDERS[name][0](argument)

    def function(argument, x):
        for name in reversed(names):
            argument = HOLDERS[name][1](argument)
        return x * float(argument.item[0])

    fast = accelerate(function)
    for scale in (2.0, 3.0, 2.0):
        cell[0] = scale
        assert wrap(lambda x: fast(argument, x))(ONE) == scale


@pytest.mark.parametrize("name", HOLDERS)
def test_a_change_is_noticed_in_each_kind_of_holder(name):
    assert_follows([name], "list")


@hypothesis.settings(max_examples=20, deadline=None)
@hypothesis.given(
    st.lists(st.sampled_from(list(HOLDERS)), max_size=12),
    st.sampled_from(list(CELLS)),
    st.sampled_from([lambda f: f, jax.jit, jax.grad, lambda f: lambda x: jax.vmap(f)(x[None])]),
)
def test_a_change_is_noticed_in_any_nest_of_holders(names, cell, wrap):
    assert_follows(names, cell, wrap)


def test_neither_depth_nor_a_cycle_is_a_limit():
    assert_follows(["Box"] * 3000, "list")
    ring, fast = Box(None), Counted(lambda ring, x: x * ring.item.item.scale)
    ring.item = ring
    for ring.scale in (2, 2, 3):
        assert fast(ring, ONE) == ring.scale
    assert fast.traces == 2


@pytest.mark.parametrize("holder", [Box, Opaque])
def test_compiled_code_is_found_by_the_traced_program(holder):
    fast = Counted(lambda o, x: (jax.nn.relu(x) * o.item[0] + o.item[1], o.item[2]))
    for scale, shift, name in [(2, 1, "a"), (3, 1, "a"), (2, 5, "b"), (3, 7, "c")]:
        y, returned = fast(holder([scale, jnp.full(2, shift, "float32"), name]), ONE)
        assert (y.tolist(), returned) == ([scale + shift] * 2, name)
    assert (fast.traces, fast.rewrites) == (4, 2)


@pytest.mark.parametrize("holder", [Box, Opaque])
@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit])
def test_an_array_that_is_changed_in_place_is_noticed(holder, wrap):
    o = holder(np.zeros(3, np.float32))
    fast = accelerate(lambda o, x: wrap(lambda x: x + o.item)(x))
    for o.item[1] in (1, 2, 1):
        assert fast(o, ONE).tolist() == [1, 1 + o.item[1], 1]


@pytest.mark.parametrize("holder", [Box, Opaque])
def test_jax_s_own_caches_hand_back_nothing_stale(holder):
    class Step(holder):
        def __call__(self, x, _=None):
            return x * self.item, None

    inner = jax.jit(lambda step, x: step(x)[0], static_argnums=0)
    in_a_tuple = jax.jit(lambda steps, x: steps[0](x)[0], static_argnums=0)
    for function in (
        inner,
        lambda step, x: lax.scan(step, x, length=1)[0],
        lambda step, x: in_a_tuple(step.steps, x),
        lambda step, x: step.jitted(x),
        lambda step, x: lax.cond(x > 0, step.closure, step.closure, x),
        lambda step, x: jax.checkpoint(step.closure)(x),
        lambda step, x: lax.fori_loop(0, 1, step.body, x),
    ):
        fast, step = accelerate(function), Step(2)
        step.steps, step.closure = (step,), lambda x, step=step: x * step.item
        step.jitted, step.body = jax.jit(step.closure), lambda _, x, step=step: x * step.item
        function(step, ONE)
        for step.item in (2, 3, 4, 2):
            assert fast(step, ONE) == step.item


@pytest.mark.parametrize("holder", [Box, Opaque])
def test_a_change_that_only_a_derivative_reads_is_noticed(holder):
    def function(o, x):
        identity = jax.custom_vjp(lambda x: x)
        identity.defvjp(lambda x: (x, None), lambda _, dy, scale=o.item: (dy * scale,))
        return identity(x)

    fast, o = accelerate(function), holder(0)
    for o.item in (2.0, 3.0):
        assert fast(o, ONE) == 1
        assert jax.grad(partial(fast, o))(ONE) == o.item


@pytest.mark.parametrize("holder", [Unhashable, lambda x: Opaque(x)])
def test_a_callback_reaches_the_argument_of_its_own_call(holder):
    def function(o, x):
        (log, *_) = vars(o).values()
        jax.debug.callback(lambda x: log.append(float(x)), x)

    fast, logs = accelerate(function), [[], []]
    for i, log in enumerate(logs):
        fast(holder(log), ONE * i)
        jax.effects_barrier()
        assert log.pop() == i
    assert logs == [[], []]


def test_tracing_again_does_not_fill_jax_s_caches():
    traces = []
    library = jax.jit(lambda x: traces.append(1) or x)
    fast, o = accelerate(lambda o, x: library(x) * o.item), Opaque(1)
    assert [fast(o, ONE) for _ in range(6)] == [1] * 6
    assert len(traces) == 2


def test_a_callback_is_compiled_once():
    def function(o, x):
        jax.debug.callback(lambda x: None, x)
        return jax.pure_callback(lambda x: x * np.float32(o.item), x, x)

    fast, o = Counted(function), Opaque(0)
    for o.item in (2, 3):
        assert fast(o, ONE) == o.item
    assert fast.rewrites == 1


def test_an_argument_that_is_returned_is_that_of_the_call():
    fast = accelerate(lambda o: o)
    for _ in range(2):
        o, static = Unhashable([1]), Static(Unhashable([1]))
        assert fast(o) is o
        assert fast(static) is static


@pytest.fixture
def short_collections():
    """`gc.collect` then skips what earlier tests left, which takes a second to walk."""
    gc.freeze()


@pytest.mark.parametrize("holder", [Box, Opaque, Frozen, Static, lambda x: Module(Box(x))])
@pytest.mark.parametrize("make", [jnp.ones, np.ones])
def test_old_arguments_are_not_kept_alive(holder, make, short_collections):
    def function(o, x):
        return jax.nn.relu(x) * getattr(o, "box", o).item

    fast, inner, x = accelerate(function), make(3), make(3)
    o = holder(inner)
    assert fast(o, x).tolist() == [1] * 3
    references = [weakref.ref(each) for each in (getattr(o, "box", o), inner, x)]
    del o, inner, x
    gc.collect()
    assert [each() for each in references] == [None] * 3


def test_few_arguments_are_kept_alive_by_callbacks(short_collections):
    fast = accelerate(lambda o, x: jax.pure_callback(lambda x: x * o.item, x, x))
    boxes = [Box(ONE) for _ in range(12)]
    assert [fast(box, ONE) for box in boxes] == [1] * 12
    references = list(map(weakref.ref, boxes))
    del boxes
    gc.collect()
    assert [each() for each in references[:4]] == [None] * 4


def equinox_call():
    return lambda model, x: (model(x), model), eqx.nn.MLP(2, 2, 2, 1, key=jax.random.key(0))


def optax_call():
    optax = pytest.importorskip("optax")
    optimiser = optax.chain(optax.clip(1.0), optax.adamw(optax.linear_schedule(0.1, 0, 9)))

    def step(both, x):
        updates, state = both[0].update(x, both[1], x)
        return updates, (both[0], state)

    return step, (optimiser, optimiser.init(jnp.ones(2)))


def diffrax_call():
    diffrax = pytest.importorskip("diffrax")
    term = diffrax.ODETerm(lambda t, y, _: -y)

    def step(parts, x):
        return parts[0].vf(0, x, None) * parts[1].order(term), parts

    return step, (term, diffrax.Tsit5(), diffrax.PIDController(1e-3, 1e-6), diffrax.SaveAt(t1=True))


def flax(name):
    return pytest.importorskip(f"flax.{name}", exc_type=(ImportError, AttributeError))


def linen_call():
    model, optax = flax("linen").Dense(2), pytest.importorskip("optax")
    params = model.init(jax.random.key(0), jnp.ones(2))
    state = flax("training.train_state").TrainState.create(
        apply_fn=model.apply, params=params, tx=optax.sgd(0.1)
    )

    def step(state, x):
        return state.apply_fn(state.params, x), state.apply_gradients(grads=state.params)

    return step, state.replace(step=jnp.zeros((), int))


def nnx_call():
    nnx = flax("nnx")
    rngs = nnx.Rngs(0)
    layers = nnx.Linear(2, 2, rngs=rngs), nnx.relu, nnx.Dropout(0.5, rngs=rngs)
    return lambda model, x: (model(x), None), nnx.Sequential(*layers)


@pytest.mark.parametrize("make", [equinox_call, optax_call, diffrax_call, linen_call, nnx_call])
def test_everyday_arguments_are_traced_once(make):
    function, state = make()
    fast = Counted(function)
    for _ in range(3):
        state = fast(state, jnp.ones(2))[1] or state
    assert (fast.traces, fast.rewrites) == (1, 1)


@pytest.fixture
def compilations():
    seen = []

    def listen(event, *_, **__):
        seen.extend([event] * event.endswith("backend_compile_duration"))

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield seen
    jax.monitoring.unregister_event_duration_listener(listen)


@pytest.mark.parametrize("other", [ONE, 2.0, 2, Box(1)])
def test_each_shape_and_mode_costs_one_trace_one_rewrite_and_one_compilation(other, compilations):
    fast = Counted(lambda x, _: lax.neg(x))
    for _ in range(2):
        for x64, x in [(False, np.ones(2)), (False, np.ones(3)), (True, np.ones(3))]:
            with jax.enable_x64(x64):
                assert fast(x, other).dtype == ("float64" if x64 else "float32")
    assert (fast.traces, fast.rewrites, len(compilations)) == (3, 3, 3)
