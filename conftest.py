import gc
import itertools
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import jaxops
from jaxops.core import compat

pytest_plugins = ["tests.compiler"]

jax.config.update("jax_num_cpu_devices", 2)  # for real placement and sharding

# These need more packages. The tests run when their folder is named.
collect_ignore = [
    "tests/pretrained",
    "jaxops/tools/diverge/torch_layers.py",
    "jaxops/frontends/torch",
]
collect_ignore_glob = ["jaxops/numpy/*", "jaxops/scipy/*"]  # the docstrings there are JAX's

# Most examples compile something, so there are few. `--hypothesis-profile=long` searches harder.
common = {"deadline": None, "suppress_health_check": list(HealthCheck), "print_blob": True}
settings.register_profile("quick", max_examples=20, derandomize=True, database=None, **common)
settings.register_profile("long", max_examples=1000, derandomize=False, **common)
settings.load_profile("quick")

# Collecting imports `checkify`, after which every kernel would be traced twice in every test.
_checked = jax.make_user_context(False)
compat.checkify_is_imported = lambda: _checked.value


def pytest_collection_finish():
    """Tracing makes many objects, and each full collection would walk every module's as well."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(autouse=True)
def _doctest_names(doctest_namespace):
    doctest_namespace.update(jax=jax, jnp=jnp, np=np, jaxops=jaxops)


@pytest.fixture(autouse=True)
def _forget_programs(tests=itertools.count(1)):  # noqa: B008
    """Each compiled program holds memory mappings, and Linux allows a process 65,530 of them.

    Until they run short, the tests share what JAX has traced and compiled.
    """
    mappings = Path("/proc/self/maps")
    if next(tests) % 50 == 0 and mappings.exists() and mappings.read_bytes().count(b"\n") > 30_000:
        jax.clear_caches()


@pytest.fixture(autouse=True)
def _as_if_checkify_were_imported(request):
    with _checked("checkify" in request.node.name):
        yield


@pytest.fixture
def x64():
    with jax.enable_x64(True):
        yield
