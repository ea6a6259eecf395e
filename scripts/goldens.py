"""Hold every op to its golden data, and plant faults: `python -m scripts.goldens`.

The variant `peers` tries the default standard itself: NumPy, SciPy and PyTorch have to pass it, and
faults of several kinds have to fail. It needs PyTorch.
"""

import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import jax
import jax.numpy as jnp
import numpy as np
import scipy.special
import typer

import jaxops
from jaxops.kernels.math.hard_cases import HARD_CASES
from jaxops.opinfo.database import INFOS
from jaxops.opinfo.errors import arguments, quietly, widest
from jaxops.opinfo.info import OpInfo
from jaxops.opinfo.samples import ordinary_operands
from jaxops.precision.alignment import aligned
from jaxops.tensorfiles.arrays import as_array
from jaxops.tensorfiles.dtypes import is_inexact
from jaxops.tools.golden.calls import parameters

SHAPE = (4, 259)
_NARROWER = {"float32": jnp.bfloat16, "float64": np.float32}
_OTHERWISE_DEFINED = {
    "numpy": {"linalg.eigh", "partition"},  # it reads one triangle; it leaves the order open
    "torch": {"linalg.eigh", "median", "nanmedian", "std", "var"},  # the lower median; n - 1
}


def load(folder: Path, entry: dict[str, Any]) -> np.ndarray:
    return np.fromfile(folder / entry["file"], jnp.dtype(entry["dtype"])).reshape(entry["shape"])


def called(info: OpInfo, function: Callable[..., Any], given: dict[str, Any]) -> Any:
    names = parameters(info.function, 3)
    for name in (name for name in names if f"{name}_0" in given):  # a list of arrays
        given[name] = [given.pop(key) for key in list(given) if key.startswith(f"{name}_")]
    count = next((i for i, name in enumerate(names) if name not in given), len(names))
    return function(*[given.pop(name) for name in names[:count]], **given)


def results(info: OpInfo, folder: Path, case: dict[str, Any]) -> list[Any]:
    """What the op gives, from nothing but the files and the manifest."""
    arrays = {entry["name"]: load(folder, entry) for entry in case["inputs"]}
    saved = {name: arrays.pop(name) for name in list(arrays) if "result" in name}

    def forward(arrays: dict[str, Any]) -> list[Any]:
        return jax.tree.leaves(called(info, info.function, case["attributes"] | arrays))

    if not saved and info.name == "linalg.eigh":  # its signs are free, so it takes the golden's
        goldens = [load(folder, entry) for entry in case["goldens"]]
        return aligned("eigh", [*map(np.asarray, forward(arrays))][::-1], goldens[::-1])[::-1]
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


def peers(info: OpInfo, arrays: dict[str, Any], attributes: Any) -> Iterator[tuple[str, list[Any]]]:
    """The results of each library that has the op, and takes these arguments."""
    import torch

    def tensor(x: np.ndarray) -> Any:
        return torch.tensor(x.astype(np.float32)).bfloat16() if _is_bfloat(x) else torch.tensor(x)

    libraries: dict[str, tuple[Any, Any]] = {
        "numpy": (info.peer("numpy", np, scipy.special), np.asarray),
        "torch": (info.peer("torch", torch, torch.special), tensor),
    }
    if any(map(_is_bfloat, arrays.values())):  # which NumPy lacks
        del libraries["numpy"]
    for library, (function, convert) in libraries.items():
        if info.name in _OTHERWISE_DEFINED[library]:
            continue
        try:
            with quietly():
                given = attributes | {name: convert(x) for name, x in arrays.items()}
                found = called(info, function, given)
        except (TypeError, ValueError, IndexError, AttributeError, RuntimeError):
            continue
        parts = found if isinstance(found, tuple | list) else [found]
        yield library, [as_array(library, x) for x in parts]


def _is_bfloat(x: np.ndarray) -> bool:
    return x.dtype == jnp.bfloat16


def faults(golden: np.ndarray) -> dict[str, np.ndarray]:
    """What a wrong kernel could write."""
    x, eps = widest(golden), float(jnp.finfo(golden.dtype).eps)
    sizes = np.abs(x[np.isfinite(x) & (x != 0)])
    if not sizes.size:
        return {}
    off = 8 if golden.itemsize == 2 else 6556
    wrong = {
        "the smallest 18% are zero": np.where(abs(x) <= np.quantile(sizes, 0.18), 0, x),
        "one element is unwritten": corrupted(golden).reshape(x.shape),
        "the sign is wrong": -x,
        "each is some ULP off": x * (1 + off * eps),
        "it is computed in a narrower type": x.astype(_NARROWER.get(golden.dtype.name, x.dtype)),
    }
    found = {name: y.astype(golden.dtype) for name, y in wrong.items()}
    return {name: y for name, y in found.items() if not np.array_equal(widest(y), x, True)}


def misjudged(info: OpInfo, folder: Path, counts: Counter[str], **options: Any) -> Iterator[str]:
    for case in jaxops.golden(info.name, folder, **options)().manifest["cases"]:
        arrays = {entry["name"]: load(folder, entry) for entry in case["inputs"]}
        theirs = list(peers(info, arrays, case["attributes"]))
        for i, entry in enumerate(case["goldens"]):
            golden, rule = load(folder, entry), entry["acceptance"]
            if not is_inexact(golden.dtype):
                continue
            for library, found in theirs:
                if len(found) == len(case["goldens"]) and found[i].shape == golden.shape:
                    with quietly():
                        leaf = jaxops.compare(golden, found[i].astype(golden.dtype), **rule).leaves[
                            ""
                        ]
                    counts[f"{library} {'passes' if leaf else 'fails'}"] += 1
                    if not leaf:
                        yield f"{entry['output']}: {library}: {leaf.reason}; {leaf.max_ulp:.0f} ULP"
            with quietly():
                planted = faults(golden)
            for fault, wrong in planted.items():
                passed = jaxops.compare(golden, wrong, **rule).passed
                counts[f"a fault {'passes' if passed else 'fails'}"] += 1
                if passed:
                    yield f"{entry['output']}: {fault}, and it passes {rule}"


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
    if floats:
        found["peers"] = {"dtype": [*floats, *{"float64"} & set(info.takes)], "shape": SHAPE}
    return found


def main(
    ops: Annotated[list[str] | None, typer.Argument(help="All, if left out.")] = None,
    only: Annotated[str | None, typer.Option(help="plain, special, suite, grad or peers.")] = None,
) -> None:
    failed, counts = False, Counter[str]()
    for count, info in enumerate((INFOS[name] for name in ops or INFOS), 1):
        for variant, options in variants(info).items():
            if only not in (None, variant):
                continue
            check: Any = partial(misjudged, counts=counts) if variant == "peers" else problems
            with tempfile.TemporaryDirectory() as folder:
                for line in check(info, Path(folder), **options):
                    typer.echo(f"{info.name}, {variant}, {line}")
                    failed = True
        if count % 40 == 0:  # each program holds memory mappings
            jax.clear_caches()
    typer.echo("; ".join(f"{what}: {count:,}" for what, count in sorted(counts.items())))
    raise typer.Exit(int(failed))


if __name__ == "__main__":
    typer.run(main)
