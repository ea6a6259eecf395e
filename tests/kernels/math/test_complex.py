"""Branch cuts, and the special values of the array API standard."""

import numpy as np
import pytest
from mpmath import mp

import jaxops
from jaxops.opinfo.errors import quietly
from tests.support import assert_identical, assert_right, each_op, in_blocks

# Each case is "a b -> real imag" for a + bj, with b >= 0. "?" is a part whose sign is not given.
# The rest of each table follows from f(conj(z)) = conj(f(z)).
INVERSE = "nan inf -> ?inf nan; nan 1 -> nan nan; 1 nan -> nan nan; nan nan -> nan nan"
LOG = """1 inf -> inf pi/2; -inf 1 -> inf pi; inf 1 -> inf 0; -inf inf -> inf 3*pi/4;
    inf inf -> inf pi/4; inf nan -> inf nan; -inf nan -> inf nan; nan 1 -> nan nan;
    nan inf -> inf nan; 1 nan -> nan nan; nan nan -> nan nan"""
TABLES = {
    "exp": """0 0 -> 1 0; -0 0 -> 1 0; 1 inf -> nan nan; 1 nan -> nan nan; inf 0 -> inf 0;
        -inf 1 -> 0 0; -inf 2 -> -0 0; inf 2 -> -inf inf; -inf inf -> ?0 ?0; inf inf -> ?inf nan;
        -inf nan -> ?0 ?0; inf nan -> ?inf nan; nan 0 -> nan 0; nan 1 -> nan nan""",
    "exp2": """0 0 -> 1 0; 1 inf -> nan nan; 1 nan -> nan nan; inf 0 -> inf 0; -inf 1 -> 0 0;
        inf 3 -> -inf inf; -inf inf -> ?0 ?0; inf nan -> ?inf nan; nan 0 -> nan 0""",
    "expm1": """0 0 -> 0 0; -0 0 -> 0 0; 1 inf -> nan nan; 1 nan -> nan nan; inf 0 -> inf 0;
        -inf 1 -> -1 0;
        inf 2 -> -inf inf; -inf inf -> -1 ?0; inf inf -> ?inf nan; -inf nan -> -1 ?0;
        inf nan -> ?inf nan; nan 0 -> nan 0; nan 1 -> nan nan""",
    "log": f"-0 0 -> -inf pi; 0 0 -> -inf 0; {LOG}",
    "log1p": f"-1 0 -> -inf 0; {LOG}",
    "sqrt": """0 0 -> 0 0; -0 0 -> 0 0; 1 inf -> inf inf; nan inf -> inf inf; -inf inf -> inf inf;
        1 nan -> nan nan; -inf 1 -> 0 inf; inf 1 -> inf 0; -inf nan -> nan ?inf;
        inf nan -> inf nan; nan 1 -> nan nan; nan nan -> nan nan""",
    "sinh": """0 0 -> 0 0; 0 inf -> ?0 nan; 0 nan -> ?0 nan; 1 inf -> nan nan; 1 nan -> nan nan;
        inf 0 -> inf 0; inf 2 -> -inf inf; inf inf -> ?inf nan; inf nan -> ?inf nan;
        nan 0 -> nan 0; nan 1 -> nan nan""",
    "cosh": """0 0 -> 1 0; 0 inf -> nan ?0; 0 nan -> nan ?0; 1 inf -> nan nan; 1 nan -> nan nan;
        inf 0 -> inf 0; inf 2 -> -inf inf; inf inf -> ?inf nan; inf nan -> inf nan;
        nan 0 -> nan ?0; nan 1 -> nan nan""",
    "tanh": """0 0 -> 0 0; 1 inf -> nan nan; 0 inf -> 0 nan; 1 nan -> nan nan; 0 nan -> 0 nan;
        inf 1 -> 1 0; inf 2 -> 1 0; inf inf -> 1 ?0; inf nan -> 1 ?0; nan 0 -> nan 0;
        nan 1 -> nan nan; nan nan -> nan nan""",
    "asinh": f"""0 0 -> 0 0; 1 inf -> inf pi/2; inf 1 -> inf 0; inf inf -> inf pi/4;
        inf nan -> inf nan; nan 0 -> nan 0; {INVERSE}""",
    "acosh": f"""0 0 -> 0 pi/2; -0 0 -> 0 pi/2; 1 inf -> inf pi/2; 0 nan -> nan ?pi/2;
        -inf 1 -> inf pi; inf 1 -> inf 0; -inf inf -> inf 3*pi/4; inf inf -> inf pi/4;
        inf nan -> inf nan; -inf nan -> inf nan; {INVERSE}""",
    "acos": """0 0 -> pi/2 -0; 0 nan -> pi/2 nan; 1 inf -> pi/2 -inf; 1 nan -> nan nan;
        -inf 1 -> pi -inf; inf 1 -> 0 -inf; -inf inf -> 3*pi/4 -inf; inf inf -> pi/4 -inf;
        inf nan -> nan ?inf; nan 1 -> nan nan; nan inf -> nan -inf; nan nan -> nan nan""",
    "atanh": """0 0 -> 0 0; 0 nan -> 0 nan; 1 0 -> inf 0; 1 inf -> 0 pi/2; 1 nan -> nan nan;
        inf 1 -> 0 pi/2; inf inf -> 0 pi/2; inf nan -> 0 nan; nan 1 -> nan nan;
        nan inf -> ?0 pi/2; nan nan -> nan nan""",
}
# The standard defines these as f(z) = -i g(iz), and cos(z) as cosh(iz).
ROTATED = {"sin": "sinh", "tan": "tanh", "asin": "asinh", "atan": "atanh", "cos": "cosh"}
ODD = ("sinh", "tanh", "asinh", "atanh")
ANGLES = {"pi": np.pi, "pi/2": np.pi / 2, "pi/4": np.pi / 4, "3*pi/4": 3 * np.pi / 4}


def cases(name):
    """Rows of a, b, real and imag, and for the last two whether the sign is free."""
    words = [case.replace("->", "").split() for case in TABLES[ROTATED.get(name, name)].split(";")]
    free = np.array([[word[0] == "?" for word in case[2:]] for case in words])
    rows = np.array([[ANGLES.get(w.lstrip("?")) or float(w.lstrip("?")) for w in c] for c in words])
    flips = [[1, 1, 1, 1], [1, -1, 1, -1]]
    if ROTATED.get(name, name) in ODD:
        flips += [[-1, 1, -1, 1], [-1, -1, -1, -1]]
    rows = np.concatenate([rows * flip for flip in flips])
    free = np.tile(free, (len(flips), 1))
    if name == "cos":
        return rows[:, [1, 0, 2, 3]] * [1, -1, 1, 1], free
    return (rows[:, [1, 0, 3, 2]], free[:, ::-1]) if name in ROTATED else (rows, free)


def as_complex(pairs, dtype):
    return np.ascontiguousarray(pairs, np.finfo(dtype).dtype).view(dtype)[:, 0]


@pytest.mark.parametrize("name", [*TABLES, *ROTATED])
def test_special_values(name, x64):
    rows, free = cases(name)
    result = in_blocks(getattr(jaxops, name), as_complex(rows[:, :2], np.complex128))
    found, expected = np.stack([result.real, result.imag], axis=1), rows[:, 2:]
    signed = free | np.isnan(expected) | (np.signbit(found) == np.signbit(expected))
    right = signed & np.isclose(abs(found), abs(expected), 1e-15, 0, equal_nan=True)
    assert right.all(), np.hstack([rows, found])[~right.all(axis=1)]


def is_complex_function(op):
    return op.group and op.arity == 1 and "complex128" in op.takes


@each_op(is_complex_function)
def test_on_and_beside_the_cuts_and_the_unit_circle(op):
    along = [0.3, 1 - 2.0**-53, 1, 1 + 2.0**-52, 1.5, 1e10, 1e200]
    across = [0.0, 1e-320, 1e-160, 1e-17, 1e-8]
    pairs = np.array(
        [(a * s, b * t) for a in along for b in across for s in (1, -1) for t in (1, -1)]
    )
    angles = 10.0 ** np.linspace(-9, 0.4, 20)
    circle = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    every = np.concatenate([pairs, pairs[:, ::-1], circle, circle - [1, 0]])
    assert_right(op, as_complex(every, np.complex128))


def limits(op, z):
    """The values beside the axes, for an op that NumPy has only as a formula, or not at all."""
    beside = [[p or np.copysign(1e-60, p) for p in (v.real, v.imag)] for v in z]
    with mp.workprec(600):
        values = np.array([complex(op.exact(mp, mp.mpc(*parts))) for parts in beside])
    values.real[(z.imag == 0) & (op.reference(z.real) == 0)] = 0  # a real root is +0
    return values


@each_op(is_complex_function)
def test_zeros_have_their_signs_at_the_origin_and_on_the_axes(op, x64):
    along = [0.0, 1e-20, 0.3, 1, 1.2, 2, 3.5, 5, 30]
    pairs = np.array([(a * s, 0.0 * t) for a in along for s in (1, -1) for t in (1, -1)])
    z = as_complex(np.concatenate([pairs, pairs[:, ::-1]]), np.complex128)
    found = in_blocks(op.function, z)
    with quietly():
        expected = op.reference(z)
        signs = expected if isinstance(getattr(np, op.name, None), np.ufunc) else limits(op, z)
    for part in (np.real, np.imag):
        zero = (part(expected) == 0) & (part(found) == 0) & np.isfinite(expected)
        wrong = zero & (np.signbit(part(found)) != np.signbit(part(signs)))
        assert not wrong.any(), dict(zip(map(str, z[wrong]), found[wrong], strict=True))


def test_zeros_in_a_power_have_the_signs_of_numpy(x64):
    def on_the_real_axis(values):
        return np.array([(a, b) for a in values for b in (0.0, -0.0)])

    pairs = on_the_real_axis([0.0, -0.0, 0.5, 2, -2])
    z = as_complex(np.concatenate([pairs, pairs[:, ::-1]]), np.complex128)[:, None]
    w = as_complex(on_the_real_axis([*range(-5, 6), 0.5, 1.5, -0.5]), np.complex128)
    with quietly():
        expected = np.power(z, w).view(float)
    zero = expected == 0
    assert_identical(np.asarray(jaxops.pow(z, w)).view(float)[zero], expected[zero])
