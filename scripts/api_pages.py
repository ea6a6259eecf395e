"""A Sphinx extension that writes a page for each public namespace, and links names to them."""

import importlib
import inspect
import pkgutil
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from docutils import nodes
from sphinx import addnodes

import jaxops
from jaxops.core.registry import OPS

FOLDER = Path(__file__).parents[1] / "docs" / "reference" / "api"


def namespaces(module: ModuleType = jaxops) -> Iterator[ModuleType]:
    """A module is public if it has an `__all__`, and so have the packages above it."""
    if hasattr(module, "__all__"):
        yield module
        for child in pkgutil.iter_modules(getattr(module, "__path__", [])):
            if not child.name.startswith("_"):
                yield from namespaces(importlib.import_module(f"{module.__name__}.{child.name}"))


def ours(module: ModuleType) -> dict[str, Any]:
    """The functions and classes that a namespace exports, except for those that are JAX's."""
    found = {name: _original(getattr(module, name)) for name in sorted(module.__all__)}
    return {name: thing for name, thing in found.items() if _is_ours(thing)}


def _original(thing: Any) -> Any:
    """What a wrapper, or a ufunc of `jaxops.numpy`, calls."""
    inner = inspect.unwrap(getattr(thing, "_call", thing))
    # A composite strategy keeps its module and docstring only on the outside.
    return thing if str(getattr(inner, "__module__", "")).startswith("hypothesis") else inner


def _is_ours(thing: Any) -> bool:
    return callable(thing) and str(getattr(thing, "__module__", "")).startswith("jaxops")


def pages() -> dict[str, str]:
    """Each thing is described once, in the shallowest namespace that has it under its own name."""
    exports = {module.__name__: ours(module) for module in namespaces()}
    homes: dict[Any, str] = {}
    for module in sorted(exports, key=lambda name: name.count(".")):
        for name, thing in sorted(exports[module].items(), key=lambda x: x[0] != x[1].__name__):
            homes.setdefault(thing, f"{module}.{name}")

    def page(title: str, module: str, things: dict[str, Any], introduce: bool = True) -> str:
        described = {name: x for name, x in things.items() if homes[x] == f"{module}.{name}"}
        links = [f":py:obj:`{n} <{homes[x]}>`" for n, x in things.items() if n not in described]
        parts = [f"{title}\n{'=' * len(title)}"]
        parts.append(f".. {'automodule' if introduce else 'currentmodule'}:: {module}")
        if described:
            parts.append(_summaries(described))
        if links:
            parts.append(f"These names stand for functions of ours: {', '.join(links)}.")
        others = sorted(set(sys.modules[module].__all__) - things.keys())
        if others and module != "jaxops":
            names = ", ".join(f"`{name}`" for name in others)
            parts.append(f"For these, see `{module.replace('jaxops', 'jax')}`: {names}.")
        return "\n\n".join([*parts, *(_entry(*item) for item in described.items())]) + "\n"

    functions = {inspect.unwrap(op.function) for op in OPS.values()}
    top = exports.pop("jaxops")
    ops = {name: thing for name, thing in top.items() if thing in functions}
    tools = {name: thing for name, thing in top.items() if name not in ops}
    tools = dict(sorted(tools.items(), key=lambda item: inspect.isclass(item[1])))
    shown = {name: things for name, things in exports.items() if things or name.count(".") == 1}
    return {
        "jaxops": page("jaxops: tools", "jaxops", tools),
        "jaxops-ops": page("jaxops: ops", "jaxops", ops, introduce=False),
    } | {module: page(module, module, things) for module, things in shown.items()}


def _summaries(things: dict[str, Any]) -> str:
    """Autosummary would cut a summary at a full stop inside a formula."""
    rows = (
        f"\n   * - :py:obj:`{name}`\n     - {thing.__doc__.strip().splitlines()[0]}"
        for name, thing in things.items()
    )
    return ".. list-table::\n" + "".join(rows)


def _entry(name: str, thing: Any) -> str:
    if not inspect.isclass(thing):
        return f".. autofunction:: {name}"
    # Attributes and properties are in the class's docstring.
    methods = [
        f"\n\n   .. automethod:: {method}"
        for method, found in inspect.getmembers(thing, inspect.isroutine)
        if not method.startswith("_") and _is_ours(found)
    ]
    return f".. autoclass:: {name}()" + "".join(methods)


def _write(*_: Any) -> None:
    FOLDER.mkdir(exist_ok=True)
    for stale in FOLDER.glob("*.rst"):
        stale.unlink()
    for name, text in pages().items():
        (FOLDER / f"{name}.rst").write_text(text, encoding="utf-8")


def _untyped_returns(app: Any, what: str, name: str, obj: Any, options: Any, lines: Any) -> None:
    """Napoleon would take the words before a result's first colon for its type."""
    for i, line in enumerate(lines[:-1]):
        if line == "Returns:":
            lines[i + 1] = f"    : {lines[i + 1].strip()}"


def _link_names(app: Any, tree: Any) -> None:
    """Make `jaxops.name` a link in the site, while it stays plain code in the Markdown."""
    for literal in list(tree.findall(nodes.literal)):
        name = literal.astext()
        is_link = isinstance(literal.parent, nodes.reference | addnodes.pending_xref)
        if re.fullmatch(r"jaxops(\.\w+)*", name) and not is_link:
            link = addnodes.pending_xref(refdomain="py", reftype="obj", reftarget=name)
            literal.replace_self(link)
            link.append(literal)


def setup(app: Any) -> None:
    app.connect("config-inited", _write, priority=100)
    app.connect("autodoc-process-docstring", _untyped_returns, priority=100)
    app.connect("doctree-read", _link_names)
