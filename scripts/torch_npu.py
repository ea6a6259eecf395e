"""Which ops torch_npu registers: `python -m scripts.torch_npu OP_PLUGIN PYTORCH`.

It writes `jaxops/frontends/torch/registered.toml`, from checkouts of Ascend's two repositories.
"""

import re
import sys
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import yaml

MINOR = 13  # of the PyTorch release that torch_npu is built for
OUTPUT = Path(__file__).parents[1] / "jaxops/frontends/torch/registered.toml"
HEADER = f"""\
# What torch_npu registers for PyTorch 2.{MINOR}. `python -m scripts.torch_npu` writes this file,
# from Ascend's op-plugin at 517f2e7 and Ascend's pytorch at 9e73e70.
"""
POLICIES = {"lower_precision_fp": "narrow", "fp32": "wide", "fp32_set_opt_dtype": "wide_result"}


def _covers(versions: Any) -> bool:
    if not versions or versions == "all_version":
        return bool(versions)
    minors = [int(n or 999) for n in re.findall(r"v2\.(\d+)|newest", str(versions))]
    return minors[0] <= MINOR <= minors[-1]


def kernels(plugin: Path, pytorch: Path) -> Iterator[str]:
    functions = yaml.safe_load((plugin / "op_plugin/config/op_plugin_functions.yaml").read_text())
    for entry in (*functions["official"], *functions["autograd"]):
        if _covers(entry.get("op_api")) or _covers(entry.get("acl_op")):
            yield entry["func"].partition("(")[0]
    native = yaml.safe_load((pytorch / "torch_npu/csrc/aten/npu_native_functions.yaml").read_text())
    yield from (each if isinstance(each, str) else each["func"] for each in native["supported"])


def autocast(pytorch: Path) -> dict[str, list[str]]:
    source = (pytorch / "torch_npu/csrc/aten/AutoCastOps.cpp").read_text()
    found: dict[str, list[str]] = {}
    for arguments in re.findall(r"^\s*KERNEL_PRIVATEUSEONE\((.*)\)", source, re.MULTILINE):
        *name, policy = arguments.split(", ")
        found.setdefault(POLICIES.get(policy, policy), []).append(".".join(name))
    return found


def _array(key: str, names: Iterable[str]) -> str:
    items = " ".join(f'"{name}",' for name in sorted(set(names)))
    return f"{key} = [\n{textwrap.indent(textwrap.fill(items, 96), '    ')}\n]\n"


def main(plugin: Path, pytorch: Path) -> None:
    policies = "".join(_array(*policy) for policy in autocast(pytorch).items())
    registered = _array("kernels", kernels(plugin, pytorch))
    OUTPUT.write_text(f"{HEADER}\n{registered}\n[autocast]\n{policies}", encoding="utf-8")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
