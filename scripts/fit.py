"""Regenerate `jaxops/kernels/fp/coefficients.py`: `python -m scripts.fit`."""

from collections.abc import Iterator
from pathlib import Path

import typer
from mpmath import mp

from scripts.approximations import Spec, digamma_root, expi_root, fast_specs, specs
from scripts.minimax import Real, minimax

OUTPUT = Path(__file__).parents[1] / "jaxops" / "kernels" / "fp" / "coefficients.py"
HEADER = '''"""Constants and fits, written by `python -m scripts.fit`. Do not edit.

Terms run from the constant upwards, and a rational function is a numerator and a denominator.
Each error is the fit's share of the relative error of the function that it serves.
"""


def _floats(text: str) -> tuple[float, ...]:
    return tuple(map(float.fromhex, text.split()))

'''


def floats(values: list[float], indent: str = "") -> str:
    lines = [" ".join(v.hex() for v in values[i : i + 4]) for i in range(0, len(values), 4)]
    if len(values) < 4:
        return f'_floats("{lines[0]}")'
    return '_floats("""' + "".join(f"\n{indent}    {line}" for line in lines) + f'\n{indent}""")'


def table(rows: list[list[float]]) -> str:
    return "(\n" + "".join(f"    {floats(row, '    ')},\n" for row in rows) + ")"


def pieces(value: Real, *widths: int) -> list[float]:
    """`value` as a sum of floats of the given numbers of bits."""
    found = []
    for width in widths:
        with mp.workprec(width):
            piece = +value
        found.append(float(piece))
        value -= piece
    return found


def constant(name: str, value: Real, *widths: int) -> str:
    return f"{name} = {floats(pieces(value, *(widths or (53,)), 53))}"


def by_dtype(name: str, single: list[float], double: list[float]) -> str:
    rows = (f'    "float{n}": {floats(row, "    ")},\n' for n, row in ((32, single), (64, double)))
    return f"{name} = {{\n{''.join(rows)}}}"


def fitted(spec: Spec, indent: str = "") -> tuple[str, str]:
    """The coefficients as source, and their error."""
    degrees = spec.degrees if isinstance(spec.degrees, tuple) else (spec.degrees, 0)
    p, q, error = minimax(spec.function, spec.interval, degrees, spec.weight, spec.knee)
    text = table([p, q]) if len(q) > 1 else floats(p)
    return text.replace("\n", f"\n{indent}"), f"2**{float(mp.log(error, 2)):.1f}"


def note(spec: Spec, error: str) -> str:
    low, high = (f"{float(end):.4g}" for end in spec.interval)
    return f"\n# {spec.meaning} on [{low}, {high}]; error {error}"


def fit(name: str, spec: Spec) -> str:
    text, error = fitted(spec)
    return f"{note(spec, error)}\n{name} = {text}"


def fit_by_dtype(name: str, specs: dict[str, Spec]) -> str:
    lines = []
    for dtype, spec in specs.items():
        text, error = fitted(spec, "    ")
        lines += [note(spec, error).replace("\n", "    "), f'    "{dtype}": {text},']
    return "\n".join([f"\n{name}_FAST = {{", *lines, "}"])


def turns() -> Iterator[str]:
    """1/(2*pi), cut as `angles` reads it."""
    turn, start = 1 / (2 * mp.pi), 76
    # A float32 from 2**start on is a multiple of 2**(start - 23).
    tail = turn - mp.nint(turn * 2 ** (start - 23)) / 2 ** (start - 23)
    yield "\n# 1/(2*pi) for float32, and that less the bits that give whole turns from the start on"
    yield f"TURN_WINDOW_START = 2.0**{start}"
    yield f"TURN_WINDOWS = {table([pieces(window, 29, 29, 29, 53) for window in (turn, tail)])}"
    bits = int(turn * 2 ** (19 * 64 - 52))
    words = [f"0x{bits >> 64 * i & 2**64 - 1:016X}," for i in reversed(range(19))]
    yield "# 2**-52/(2*pi) for float64, in 64-bit words"
    lines = "".join(f"    {' '.join(words[i : i + 4])}\n" for i in range(0, 19, 4))
    yield f"TURN_WORDS = (\n{lines})"


def source() -> str:
    with mp.workprec(1400):
        lines = [
            constant("HALF_PI", mp.pi / 2),
            constant("HALF_PI_SPLIT", mp.pi / 2, 33, 33, 33),
            constant("LOG2_E", 1 / mp.ln2),
            constant("LOG10_E", 1 / mp.ln10),
            constant("TWO_THIRDS", mp.mpf(2) / 3),
            constant("SINC_QUADRATIC", -(mp.pi**2) / 6),
            constant("DIGAMMA_ROOT", digamma_root()),
            constant("EXPI_ROOT", expi_root()),
            constant("LOG_TWO_PI_E", mp.log(2 * mp.pi) + 1),
            constant("LN2", +mp.ln2),
            constant("LN2_SPLIT", +mp.ln2, 40),
            by_dtype("LN2_FAST", pieces(+mp.ln2, 16, 24), pieces(+mp.ln2, 40, 53)),
            by_dtype("LOG10_2", pieces(mp.log10(2), 16, 24), pieces(mp.log10(2), 40, 53)),
            by_dtype("PI_FAST", pieces(+mp.pi, 11, 11, 11, 24), pieces(+mp.pi, 32, 32, 32, 53)),
            *turns(),
        ]
    with mp.workprec(250):
        lines += [fit(name, spec) for name, spec in specs().items()]
        lines += [fit_by_dtype(name, pair) for name, pair in fast_specs().items()]
    return "\n".join([HEADER, *lines, ""])


def main(check: bool = typer.Option(False, help="Only fail if the file is out of date.")) -> None:
    if not check:
        OUTPUT.write_text(source())
    elif OUTPUT.read_text() != source():
        raise SystemExit(f"{OUTPUT.name} is out of date: run `python -m scripts.fit`")


if __name__ == "__main__":
    typer.run(main)
