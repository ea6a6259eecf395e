"""`compare` and the ops on arrays that two processes share. This file is also each process."""

import os
import socket
import subprocess
import sys

import jax
import numpy as np
import pytest
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P

import jaxops
from jaxops.comparison import tally
from jaxops.testing import assert_close
from tests.support import ROOT


@pytest.mark.long
def test_two_processes():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    direct = {key: value for key, value in os.environ.items() if "proxy" not in key.lower()}
    workers = [
        subprocess.Popen(
            [sys.executable, "-m", "tests.tools.compare.test_processes", address, str(rank)],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            cwd=ROOT,
            env=direct | {"JAX_PLATFORMS": "cpu"},
        )
        for rank in range(2)
    ]
    try:
        outputs = [worker.communicate(timeout=180) for worker in workers]
    finally:
        for worker in workers:
            worker.kill()
            worker.communicate()
    assert [worker.returncode for worker in workers] == [0, 0], [errors for _, errors in outputs]
    first, second = (printed[printed.index("{") :] for printed, _ in outputs)
    assert first == second


def spread(x, *axes):
    mesh = jax.make_mesh((2, 2), ("process", "device"), (AxisType.Auto,) * 2)
    return jax.make_array_from_callback(x.shape, NamedSharding(mesh, P(*axes)), x.__getitem__)


def check_compare():
    golden = np.arange(1, 65, dtype=np.float32).reshape(8, 8)
    actual = golden.copy()
    actual[1, 1] += 1
    actual[6, 3] += 64
    rows = spread(actual, "process")  # each half lies on both devices of one process
    assert not rows.is_fully_addressable
    for other in (
        golden,
        spread(golden),
        spread(golden, "device", "process"),
        spread(golden, "process"),
    ):
        for report in (jaxops.compare(other, rows), jaxops.compare(rows, other)):
            leaf = report.leaves[""]
            assert (leaf.mismatches, leaf.worst_index, leaf.mean_abs_error) == (2, (6, 3), 65 / 64)
            assert leaf.where == "at [1, 1] and [6, 3]"
    mine = []
    tally.tally(golden, rows, leaf.rule, mine.append)
    assert sum(mine) == 32

    with jax.enable_x64(True):
        wide = spread(np.array([1, 2, 3, 2**62]), "process")
    report = jaxops.compare(
        {"n": np.array([1, 2, 3, 2**62 + 1]), "x": golden}, {"n": wide, "x": rows}
    )
    assert (report.mismatches, report.leaves["['n']"].worst_actual) == (3, 2**62)
    return report


def check_ops():
    x = np.linspace(-9, 9, 64, dtype=np.float32).reshape(8, 8)
    shared = spread(x, "process", "device")
    for call in (lambda f, x: f(x), lambda f, x: jax.jit(f)(x)):
        for name in ("tan", "ceil", "ones_like"):
            result = call(getattr(jaxops, name), shared)
            assert result.sharding.is_equivalent_to(shared.sharding, 2), name
            assert_close(golden=getattr(np, name)(x.astype(float)), actual=result, max_ulp=0.501)
    assert_close(golden=np.isclose(x, 1, atol=3), actual=jaxops.isclose(shared, 1, atol=3))
    assert jaxops.precision_compare(shared, shared) == 0
    assert jaxops.precision_compare(shared, spread(np.minimum(x, 8.9), "process", "device")) == 503
    with jaxops.target("A2"):
        gradient = jax.grad(lambda x: jaxops.tan(x).sum())(shared)
    assert_close(golden=np.cos(x.astype(float)) ** -2, actual=gradient)


if __name__ == "__main__":
    jax.config.update("jax_num_cpu_devices", 2)
    jax.distributed.initialize(
        sys.argv[1], 2, int(sys.argv[2]), coordinator_bind_address=sys.argv[1]
    )
    check_ops()
    print(check_compare().to_json())
