"""Samples, references and bounds of the hyperbolic functions."""

from typing import Any

import numpy as np

from jaxops.opinfo.inputs import Input
from jaxops.opinfo.transcendental import SEAMS_OF_EXP, SEAMS_OF_LOG, transcendental


def exact_acosh(mp: Any, x: Any) -> Any:
    """By way of `acos`, since mpmath's own loses the side of the cut near zero."""
    return mp.acos(x) * mp.j * mp.sign(x.imag) if x.imag else mp.acosh(x)


INFOS = [
    transcendental(
        "sinh",
        np.sinh,
        "sinh",
        derivatives=lambda mp, x: [mp.cosh(x)],
        second_derivatives=lambda mp, x: [mp.sinh(x)],
        hard_inputs=SEAMS_OF_EXP,
    ),
    transcendental(
        "cosh",
        np.cosh,
        "cosh",
        derivatives=lambda mp, x: [mp.sinh(x)],
        second_derivatives=lambda mp, x: [mp.cosh(x)],
        hard_inputs=SEAMS_OF_EXP,
    ),
    transcendental(
        "tanh",
        np.tanh,
        "tanh",
        Input(saturates=True),
        derivatives=lambda mp, x: [mp.sech(x) ** 2],
        second_derivatives=lambda mp, x: [-2 * mp.tanh(x) * mp.sech(x) ** 2],
        hard_inputs=SEAMS_OF_EXP,
    ),
    transcendental(
        "asinh",
        np.arcsinh,
        "asinh",
        derivatives=lambda mp, x: [1 / mp.sqrt(1 + x * x)],
        second_derivatives=lambda mp, x: [-x / (1 + x * x) ** 1.5],
        hard_inputs=SEAMS_OF_LOG,
    ),
    transcendental(
        "acosh",
        np.arccosh,
        exact_acosh,
        Input(1, 10),
        derivatives=lambda mp, x: [1 / (mp.sqrt(x - 1) * mp.sqrt(x + 1))],
        second_derivatives=lambda mp, x: [-x / (mp.sqrt(x - 1) * mp.sqrt(x + 1)) ** 3],
        hard_inputs=SEAMS_OF_LOG,
    ),
    transcendental(
        "atanh",
        np.arctanh,
        "atanh",
        Input(-1, 1),
        derivatives=lambda mp, x: [1 / (1 - x * x)],
        second_derivatives=lambda mp, x: [2 * x / (1 - x * x) ** 2],
        hard_inputs=SEAMS_OF_LOG,
    ),
]
