"""Run other projects' tests against our namespaces: `python -m scripts.conformance CHECKOUT`.

The checkout is that of data-apis/array-api-tests, with its submodule, or of jax-ml/jax. A test that
fails is run against JAX's own too. If it passes there, conformance.toml has to say why.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import tomllib
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

ROOT = Path(__file__).parents[1]
DELIBERATE = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
# For each namespace, JAX's test files and how they import it.
JAX_TESTS = {
    "numpy": {
        "lax_numpy_operators_test.py": ("from jax import numpy as jnp", "import {} as jnp"),
        "lax_numpy_reducers_test.py": ("from jax import numpy as jnp", "import {} as jnp"),
    },
    "scipy": dict.fromkeys(
        ["lax_scipy_special_functions_test.py", "lax_scipy_test.py", "scipy_stats_test.py"],
        (r"from jax\.scipy import", "from {} import"),
    ),
}


def outcomes(checkout: Path, module: str, examples: int, selection: list[str]) -> dict[str, str]:
    """What became of each test with `module` as the namespace."""
    with tempfile.TemporaryDirectory() as name:
        folder, options = Path(name), ["--json-report", "--json-report-omit=collectors"]
        if (checkout / "array_api_tests").is_dir():
            folder = checkout
            options += [f"--max-examples={examples}", "--derandomize", "--disable-deadline"]
        else:
            for file, (theirs, ours) in JAX_TESTS[module.partition(".")[2]].items():
                text = (checkout / "tests" / file).read_text(encoding="utf-8")
                text, found = re.subn(theirs, ours.format(module), text)
                if not found:
                    raise SystemExit(f"{file} no longer imports its module as we expect")
                (folder / file).write_text(text, encoding="utf-8")
        settings = {
            "ARRAY_API_TESTS_MODULE": module,
            "JAX_ENABLE_X64": "1",
            "JAX_NUM_GENERATED_CASES": str(examples),
            "PYTHONPATH": str(ROOT),
        }
        report = Path(name) / "report.json"
        command = [sys.executable, "-m", "pytest", "-q", "--tb=line", "-p", "no:cacheprovider"]
        command += [*options, f"--json-report-file={report}", *selection]
        status = subprocess.run(command, cwd=folder, env=os.environ | settings)
        if status.returncode > 1:
            raise SystemExit(f"pytest could not run the tests of {checkout} against {module}")
        tests = json.loads(report.read_text())["tests"]
        ended = {test["nodeid"]: test["outcome"].removeprefix("subtests ") for test in tests}
        if status.returncode and {"failed", "error"}.isdisjoint(ended.values()):
            raise SystemExit("a subtest failed, and the report has only the last one's outcome")
        return ended


def reason(test: str) -> str | None:
    matches = (entry for entry in DELIBERATE["difference"] if re.search(entry["tests"], test))
    return next((entry["reason"] for entry in matches), None)


def main(
    checkout: Annotated[Path, typer.Argument(exists=True, file_okay=False, resolve_path=True)],
    examples: Annotated[int, typer.Option(min=1, help="How many cases each test draws.")] = 10,
    k: Annotated[str, typer.Option("-k", help="Selects tests, as for pytest.")] = "",
    scipy: Annotated[bool, typer.Option(help="Run JAX's tests of `special` and `stats`.")] = False,
) -> None:
    namespace = "scipy" if scipy else "numpy"
    ours = outcomes(checkout, f"jaxops.{namespace}", examples, ["-k", k])
    failed = [test for test, outcome in ours.items() if outcome in ("failed", "error")]
    theirs = outcomes(checkout, f"jax.{namespace}", examples, failed) if failed else {}
    differing = [test for test in failed if theirs[test] == "passed"]
    counts = Counter(ours.values())
    print(f"\n{counts['passed']} of {len(ours)} pass, and {counts['skipped']} are skipped.")
    print(f"{len(failed) - len(differing)} fail with jax.{namespace} too.")
    for why, count in Counter(filter(None, map(reason, differing))).items():
        print(f"{count} differ on purpose: {why}")
    if unexplained := [test for test in differing if not reason(test)]:
        raise SystemExit("\n".join([f"These pass only with jax.{namespace}:", *unexplained]))


if __name__ == "__main__":
    typer.run(main)
