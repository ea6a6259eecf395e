"""Hold every op to its golden data, and plant faults: `python -m scripts.goldens`."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import jax
import jax.numpy as jnp
import numpy as np
import typer

import jaxops
from jaxops.kernels.math.hard_cases import HARD_CASES
from jaxops.opinfo.database import INFOS
from jaxops.opinfo.errors import arguments
from jaxops.opinfo.info import OpInfo
from jaxops.opinfo.samples import ordinary_operands
from jaxops.tensorfiles.dtypes import is_inexact
from jaxops.tools.golden.calls import parameters

SHAPE = (4, 259)


def load(folder: Path, entry: dict[str, Any]) -> np.ndarray:
    return np.fromfile(folder / entry["file"], jnp.dtype(entry["dtype"])).reshape(entry["shape"])


def results(info: OpInfo, folder: Path, case: dict[str, Any]) -> list[Any]:
    """What the op gives, from nothing but the files and the manifest."""
    arrays = {entry["name"]: load(folder, entry) for entry in case["inputs"]}
    saved = {name: arrays.pop(name) for name in list(arrays) if "result" in name}

    def forward(arrays: dict[str, Any]) -> list[Any]:
        given, names = case["attributes"] | arrays, parameters(info.function, 3)
        for name in (name for name in names if f"{name}_0" in given):  # a list of arrays
            given[name] = [given.pop(key) for key in arrays if key.startswith(f"{name}_")]
        count = next((i for i, name in enumerate(names) if name not in given), len(names))
        return jax.tree.leaves(info.function(*[given.pop(name) for name in names[:count]], **given))

    if not saved:
        return forward(arrays)
    floats = {name: x for name, x in arrays.items() if is_inexact(x.dtype)}
    _, pull_back = jax.vjp(
        lambda x: [y for y in forward(arrays | x) if is_inexact(y.dtype)], floats
    )
    (gradients,) = pull_back([x for name, x in saved.items() if name.startswith("grad")])
    return [gradients[name] for name in floats]


def corrupted(x: np.ndarray) -> np.ndarray:
    """With one wrong element: an unwritten one, or a 1 if they are all zero."""
    flat = x.flatten()
    with np.errstate(all="ignore"):
        sizes = np.nan_to_num(np.abs(flat.astype(complex)), nan=0, posinf=0)
    order = np.argsort(sizes)[np.count_nonzero(sizes == 0) :]
    at = order[len(order) * 3 // 4] if order.size else -1
    flat[at] = flat[at] == 0
    return flat


def problems(info: OpInfo, folder: Path, **options: Any) -> Iterator[str]:
    data = jaxops.golden(info.name, folder, **options)()
    outputs = {}
    with jax.enable_x64(True):
        for case in data.manifest["cases"]:
            for entry, x in zip(case["goldens"], results(info, folder, case), strict=True):
                if x.dtype == np.float64 and case["name"].startswith(("bool", "int", "uint")):
                    x = x.astype(np.float32)  # as CANN gives
                outputs[entry["output"]] = np.asarray(x)
                if (x.dtype.name, list(x.shape)) != (entry["dtype"], entry["shape"]):
                    yield f"{entry['output']}: the op gives {x.dtype}{list(x.shape)}"
    for name, x in outputs.items():
        (folder / name).write_bytes(x.tobytes())
    for name, leaf in jaxops.compare(folder, folder).leaves.items():
        if not leaf.passed:
            yield f"{name}: {leaf.reason}; {leaf.worst_actual} for {leaf.worst_golden}"
    for name, x in outputs.items():
        (folder / name).write_bytes(corrupted(x).tobytes() if x.size else b"\0" * x.itemsize)
    for name, leaf in jaxops.compare(folder, folder).leaves.items():
        if leaf.passed:
            yield f"{name}: a planted fault passes"
    typer.echo(f"{info.name}: judged {len(outputs)} outputs", err=True)


def _is_given_an_array(info: OpInfo, dtype: str) -> bool:
    """An op such as `eye` or a random draw has nothing to differentiate by."""
    given = arguments(info.examples[0], *ordinary_operands(info, dtype, (4, 4)))
    return any(isinstance(x, np.ndarray) for x in jax.tree.leaves(given))


def variants(info: OpInfo) -> dict[str, dict[str, Any]]:
    floats = [name for name in ("float16", "bfloat16", "float32") if name in info.takes]
    hard = bool(info.hard_inputs) or info.name in HARD_CASES
    found: dict[str, dict[str, Any]] = {
        "plain": {"dtype": info.takes, "shape": SHAPE},
        "special": {"dtype": info.takes, "shape": SHAPE, "special": True, "hard": hard},
        "suite": {"dtype": (floats or info.takes)[0], "suite": True},
    }
    results = (info.result(jnp.dtype(name)) for name in floats)
    if any(map(is_inexact, results)) and _is_given_an_array(info, floats[0]):
        found["grad"] = {"dtype": floats, "shape": SHAPE, "grad": True}
    return found


def main(
    ops: Annotated[list[str] | None, typer.Argument(help="All, if left out.")] = None,
    only: Annotated[str | None, typer.Option(help="plain, special, suite or grad.")] = None,
) -> None:
    failed = False
    for count, info in enumerate((INFOS[name] for name in ops or INFOS), 1):
        for variant, options in variants(info).items():
            with tempfile.TemporaryDirectory() as folder:
                for line in (
                    problems(info, Path(folder), **options) if only in (None, variant) else ()
                ):
                    typer.echo(f"{info.name}, {variant}, {line}")
                    failed = True
        if count % 20 == 0:  # each program holds memory mappings
            jax.clear_caches()
    raise typer.Exit(int(failed))


if __name__ == "__main__":
    typer.run(main)
