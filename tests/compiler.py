"""A pytest plugin that splits the tests in two, by the compiler that they need.

Compiling is three fifths of the suite's time. `--compiler=quick` runs the tests that do not judge
machine code, and has XLA take the shortest way to it. `--compiler=full` runs all the others.
Without the option every test runs with every optimisation.

XLA reads its flags once, so each half needs a process of its own.
"""

import os

import jax

# These test traces, rules, verdicts and reports. A test of a kernel's last places, special values,
# fusions or memory does not belong here: LLVM decides those.
QUICK = (
    *("tests/frontends/", "tests/jaxpr/", "tests/policy/", "tests/precision/", "tests/reports/"),
    *("tests/cli/", "tests/scripts/", "tests/testing/", "tests/test_stored.py"),
    *("tests/numpy/test_names.py", "tests/numpy/test_judging.py", "tests/scipy/test_names.py"),
    *("tests/ops/shape/", "tests/ops/test_integers.py", "tests/ops/test_transformations.py"),
    *("tests/ops/random/", "tests/ops/test_lowering.py", "docs/", "README.md", "jaxops/"),
    *("tests/tools/adapt_onnx/", "tests/tools/golden/", "tests/tools/test_graphs.py"),
    *(f"tests/tools/accelerate/rules/test_{x}.py" for x in ("pooling", "searches")),
    *("tests/ops/test_composition.py", "tests/ops/test_differences.py"),
    "tests/tools/test_every_op.py",
    *("tests/tools/adapt/test_function.py", "tests/tools/adapt/test_precision.py"),
    *("tests/tools/drift/", "tests/tools/test_diverge.py", "tests/tools/test_explain"),
    *(f"tests/tools/accelerate/test_{x}.py" for x in ("caching", "calls", "choice", "constructs")),
    "tests/kernels/linalg/test_orthogonal.py::test_gradients_under_nested_vmaps",
    "tests/ops/linalg/test_solvers.py::test_gradients_are_those_of_jax",
    *(
        f"tests/tools/accelerate/rules/test_convolution.py::test_a_{x}"
        for x in (
            "layer_and_its_gradients_are_exact",
            "pointwise_layer_and_its_gradients_are_exact",
        )
    ),
)
FLAGS = ["--xla_backend_optimization_level=0"]
if jax.__version_info__ <= (0, 10, 2):  # later versions have only the emitters that take longer
    FLAGS.append("--xla_cpu_use_fusion_emitters=false")


def pytest_addoption(parser):
    parser.addoption("--compiler", choices=("full", "quick"), help="see tests/compiler.py")


def pytest_configure(config):
    if config.getoption("--compiler") == "quick":
        os.environ["XLA_FLAGS"] = " ".join([*FLAGS, os.environ.get("XLA_FLAGS", "")])


def pytest_ignore_collect(collection_path, config):
    """Collecting takes seconds, so a half leaves out the files that hold none of its tests."""
    if not (compiler := config.getoption("--compiler")) or not collection_path.is_file():
        return None
    name = os.path.relpath(collection_path, config.rootpath).replace(os.sep, "/")
    is_mixed = any(entry.startswith(f"{name}::") for entry in QUICK)
    return (not is_mixed and name.startswith(QUICK) != (compiler == "quick")) or None


def pytest_collection_modifyitems(config, items):
    if compiler := config.getoption("--compiler"):
        items[:] = [x for x in items if x.nodeid.startswith(QUICK) == (compiler == "quick")]
