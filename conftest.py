import gc
import itertools
import re
import zlib

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import jaxops

jax.config.update("jax_num_cpu_devices", 2)  # for real placement and sharding

# These need more packages. The tests run when their folder is named.
collect_ignore = ["tests/pretrained", "jaxops/tools/diverge/torch_layers.py"]
collect_ignore_glob = ["jaxops/numpy/*"]  # the docstrings there are JAX's

# Most examples compile something, so there are few. `--hypothesis-profile=long` searches harder.
common = {"deadline": None, "suppress_health_check": list(HealthCheck), "print_blob": True}
settings.register_profile("quick", max_examples=20, derandomize=True, database=None, **common)
settings.register_profile("long", max_examples=1000, derandomize=False, **common)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption(
        "--part",
        metavar="K/N",
        help="of each test's cases, run the K-th of N parts, and at least one. K may be a list",
    )


def _test_of(item):
    """The examples in a file's docstrings count as the cases of one test."""
    return item.path if isinstance(item, pytest.DoctestItem) else item.nodeid.partition("[")[0]


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if not (part := config.getoption("--part")):
        return
    *firsts, step = map(int, re.split("[,/]", part))
    kept, left = [], []
    for _, group in itertools.groupby(items, _test_of):
        # A fixed shuffle, since a stride could meet one dtype only.
        cases = list(group)
        order = sorted(cases, key=lambda item: zlib.crc32(item.nodeid.encode()))
        chosen = {item for k in firsts for item in order[(k - 1) % len(order) :: step]}
        for item in cases:
            (kept if item in chosen else left).append(item)
    config.hook.pytest_deselected(items=left)
    items[:] = kept


def pytest_collection_finish():
    """Tracing makes many objects, and each full collection would walk every module's as well."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(autouse=True)
def _doctest_names(doctest_namespace):
    doctest_namespace.update(jax=jax, jnp=jnp, np=np, jaxops=jaxops)


@pytest.fixture(autouse=True)
def _forget_programs(tests=itertools.count(1)):  # noqa: B008
    """Each compiled program holds memory mappings, of which a process may have only so many."""
    if next(tests) % 300 == 0:
        jax.clear_caches()


@pytest.fixture
def x64():
    with jax.enable_x64(True):
        yield
