"""Which kernels CANN shows for a chip: `python -m scripts.kernels SOC OPS_MATH OPS_NN OPS_CV`.

It prints the `[kernels]` of the chip's table, from checkouts of the three repositories.
`docs/concepts/chips.md` gives the rule. Calls are followed by name, without regard to the
conditions around them, so a kernel may be taken for built when another chip alone launches it.
"""

import json
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import typer

from jaxops.core.registry import OPS
from jaxops.policy import tables
from jaxops.policy.names import plain

# How the documentation's tables name each chip.
PRODUCTS = {"ascend310b": "Atlas 200I/500 A2", "ascend910b": "Atlas A2 ", "ascend950": "Ascend 950"}
# The launchers have lists for the others, so silence about one of their kernels proves nothing.
BY_DEFAULT_BRANCH = "ascend310b"
IN_CODE = "ASCEND310B|DAV_3002"
# The rows that are not named after the folder of their launcher.
FOLDERS = {
    "avg_pool": "avg_pool3_d",
    "top_k": "top_k_v2",
    **dict.fromkeys(("index_put", "index_put_accumulate"), "index_put_v2"),
    "apply_adam_w": "apply_adam_w_v2",
    "avg_pool_grad": "avg_pool3_d_grad",
    "batch_norm": "batch_norm_v3",
    "batch_norm_grad": "batch_norm_grad_v3",
    "celu": "celu_v2",
    "ctc_loss": "ctc_loss_v2",
    "ctc_loss_grad": "ctc_loss_v2_grad",
    "elu_grad": "elu_grad_v2",
    "embedding_dense_grad": "embedding_dense_grad_v2",
    "index_add": "inplace_scatter_add",
    "index_fill": "index_fill_d",
    "index_select": "gather_v2",
    "l1_loss": "lp_loss",
    "layer_norm": "layer_norm_v4",
    "layer_norm_grad": "layer_norm_grad_v3",
    "log_sigmoid_grad": "logsigmoid_grad",
    "log_softmax": "log_softmax_v2",
    "lp_norm": "lp_norm_v2",
    "mse_loss_grad": "mse_loss_grad_v2",
    "prelu": "p_relu",
    "prelu_grad": "p_relu_grad_update",
    "relu_grad": "threshold_grad_v2_d",
    "scatter_elements": "scatter_elements_v2",
    "sigmoid_cross_entropy_with_logits": "sigmoid_cross_entropy_with_logits_v2",
    "sigmoid_cross_entropy_with_logits_grad": "sigmoid_cross_entropy_with_logits_grad_v2",
    "smooth_l1_loss": "smooth_l1_loss_v2",
    "smooth_l1_loss_grad": "smooth_l1_loss_grad_v2",
    "softplus": "softplus_v2",
    "softplus_grad": "softplus_v2_grad",
    "upsample_nearest": "resize_nearest_neighbor_v2",
    **{f"scatter_elements_{how}": "scatter_elements_v2" for how in ("mul", "max", "min")},
}
_LAUNCH = re.compile(r"ADD_TO_LAUNCHER_LIST_AICORE\(\s*([A-Z]\w+)")
_DEFINITION = re.compile(r"(\w+)\s*\((?:[^;{}()]|\([^()]*\))*\)\s*(?:const\s*)?(?:override\s*)?\{")
_NOT_OPS = ("docs", "examples", "experimental", "scripts", "tests", "torch_extension")
_ENTRY = "GetWorkspaceSize"


def read(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""


def lists_chip(page: Path, product: str) -> bool:
    lines = (x for x in read(page).splitlines()[:45] if product in x)
    return bool(re.search("√|\uff1a支持", next(lines, "")))


def functions(code: str) -> dict[str, str]:
    """The bodies in a C++ file, by name. Overloads are joined."""
    found: dict[str, str] = defaultdict(str)
    for head in _DEFINITION.finditer(code):
        if head[1] not in ("if", "for", "while", "switch", "catch"):
            depth = 1
            for brace in re.compile("[{}]").finditer(code, head.end()):
                if not (depth := depth + (1 if brace[0] == "{" else -1)):
                    found[head[1]] += code[head.end() : brace.start()]
                    break
    return found


class CallGraph:
    def __init__(self, folders: list[Path]) -> None:
        files = (f for folder in folders for f in folder.glob("**/op_api/**/*.cpp"))
        self.code = {f: re.sub("//.*", "", read(f)) for f in files if "tests" not in f.parts[-4:]}
        self.bodies = {file: functions(code) for file, code in self.code.items()}
        self._launchers = defaultdict(list)
        for file, code in self.code.items():
            for name in () if file.name.startswith("aclnn") else self.bodies[file]:
                if not re.search(rf"static[^;{{(]*\b{name}\s*\(", code):
                    self._launchers[name].append(file)

    def launched_by(self, entries: set[str]) -> set[str]:
        """The AI Core kernels that some of these entry points launch."""
        starts = {entry + _ENTRY for entry in entries}
        pending = [(f, name) for f, bodies in self.bodies.items() for name in starts & {*bodies}]
        seen = set(pending)
        while pending:
            fresh = set(self._called(*pending.pop())) - seen
            pending += fresh
            seen |= fresh
        return {kernel for f, name in seen for kernel in _LAUNCH.findall(self.bodies[f][name])}

    def _called(self, file: Path, caller: str) -> Iterator[tuple[Path, str]]:
        for prefix, name in re.findall(r"(l0op::)?\b(\w+)\s*\(", self.bodies[file][caller]):
            if name in self.bodies[file] and not (prefix and file.name.startswith("aclnn")):
                yield file, name
            elif prefix or len(self._launchers[name]) == 1:
                yield from ((other, name) for other in self._launchers[name])


def main(soc: str, checkouts: list[Path]) -> None:
    table = tables.load(soc)
    product = PRODUCTS[table.name]
    parts = (part for root in checkouts for part in sorted(root.glob("[!.]*/*/")))
    every = [part for part in parts if part.parent.name not in _NOT_OPS]
    folders, graph = {folder.name: folder for folder in every}, CallGraph(every)
    pages = (page for folder in folders.values() for page in folder.glob("docs/aclnn*.md"))
    entries = {x for page in pages if lists_chip(page, product) for x in page.stem.split("&")}
    launched = set(map(plain, graph.launched_by(entries)))

    found: dict[str, list[str]] = {"built": [], "missing": []}
    for key, row in sorted(table.rows.items()):
        folder = folders.get(FOLDERS.get(key) or (OPS[key].cann if key in OPS else key) or "")
        if folder is None or not (row.undocumented and (row.ai_core or row.ai_core_to)):
            continue
        code = "".join(text for file, text in graph.code.items() if folder in file.parents)
        definitions = "".join(map(read, folder.glob("op_host/*_def.cpp")))
        kernels = set(map(plain, [folder.name, *_LAUNCH.findall(code)]))
        if f'AddConfig("{table.name}"' in definitions or launched & kernels:
            found["built"].append(key)
        elif table.name == BY_DEFAULT_BRANCH:
            named = lists_chip(folder / "README.md", product) or re.search(IN_CODE, code)
            found["missing"] += [] if named else [key]

    print("[kernels]")
    for name, keys in found.items():
        lines = textwrap.wrap(json.dumps(keys)[1:-1] + ",", 96)
        if keys:
            print(f"{name} = [", *(f"    {line}" for line in lines), "]", sep="\n")


if __name__ == "__main__":
    typer.run(main)
