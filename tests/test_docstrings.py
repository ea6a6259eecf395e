"""Every public name explains its arguments and has an example, and every op states its bound."""

import dataclasses
import doctest
import enum
import inspect
import re

import jax.numpy as jnp

import jaxops
from jaxops.core import dtypes
from jaxops.opinfo.database import INFOS
from jaxops.testing import strategies

EXACT = ("Error: exact", "Error: correctly rounded")
SCALED = "ULPs are measured at"
FLUSHES = "Subnormals may be flushed to zero."
GROUPS = {"half types": ("float16", "bfloat16"), "complex types": dtypes.COMPLEX}
LONGEST_ANNOTATION = 50


def public(module):
    """The functions and classes that a module and its public submodules export, without aliases."""
    for name in module.__all__:
        found = getattr(module, name)
        if inspect.ismodule(found):
            yield from public(found)
        elif found.__name__ == name:
            yield f"{module.__name__}.{name}", found


MODULES = (jaxops, jaxops.cann, jaxops.fft, jaxops.linalg, jaxops.random, strategies)


def docstring(found):
    return inspect.cleandoc(found.__doc__ or "")  # `getdoc` would give an inherited one


def section(found, title):
    """The indented lines under a title such as `Args:`."""
    match = re.search(rf"^{title}:\n((?:    .*\n?)+)", docstring(found), re.MULTILINE)
    return match[1] if match else ""


def parameters(found):
    """What a docstring has to explain, as it should spell them."""
    if not inspect.isclass(found):
        stars = {inspect.Parameter.VAR_POSITIONAL: "*", inspect.Parameter.VAR_KEYWORD: "**"}
        return [
            stars.get(p.kind, "") + p.name for p in inspect.signature(found).parameters.values()
        ]
    if issubclass(found, enum.Enum):
        return list(found.__members__)
    fields = [f.name for f in dataclasses.fields(found)] if dataclasses.is_dataclass(found) else []
    properties = [name for name, member in vars(found).items() if isinstance(member, property)]
    return [name for name in (*fields, *properties) if not name.startswith("_")]


def bound_sentence(info):
    """How a docstring states `info.bounds`, for those dtypes in which the op can give a result."""
    # A record may share its bounds with ops that take more dtypes. Weights may have any dtype.
    weighted = "weights" in parameters(info.function)
    results = {info.result(jnp.dtype(dtype)).name for dtype in info.takes}
    by_bound = {}
    for dtype in dtypes.FLOATS + dtypes.COMPLEX:
        if info.bound(dtype) and (dtype in results or weighted):
            by_bound.setdefault(info.bound(dtype), []).append(dtype)
    clauses = []
    for bound, names in by_bound.items():
        for group, members in GROUPS.items():
            if set(members) <= set(names):
                names = list(dict.fromkeys(group if name in members else name for name in names))
        listed = " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
        clauses.append(f"{bound:g}{'' if clauses else ' ' + info.measure.unit} in {listed}")
    return f"Error on the CPU: at most {'; '.join(clauses)}."


def faults_of_text(found):
    summary, _, rest = docstring(found).partition("\n")
    if not summary or not rest.startswith("\n"):
        yield "Start with a summary of one line, and then an empty line."
    examples = doctest.DocTestParser().get_examples(docstring(found))
    if not any(found.__name__ in example.source + example.want for example in examples):
        yield f"Add an example that uses it:\n>>> {found.__name__}(...)"
    title = "Attributes" if inspect.isclass(found) else "Args"
    if re.findall(r"^    ([*\w]+): \S", section(found, title), re.MULTILINE) != parameters(found):
        lines = "".join(f"\n    {name}: ..." for name in parameters(found))
        yield f"Explain these, in this order:\n{title}:{lines}"


def faults_of_signature(function):
    signature = inspect.signature(function)
    if signature.return_annotation not in (None, "None") and not section(function, "Returns"):
        yield "Add a section:\nReturns:\n    ..."
    annotations = {name: p.annotation for name, p in signature.parameters.items()}
    for name, annotation in (annotations | {"the result": signature.return_annotation}).items():
        text = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
        if annotation is signature.empty:
            yield f"Annotate {name}."
        # Hypothesis's `composite` writes its result's annotation.
        elif len(text) > LONGEST_ANNOTATION and not text.startswith("hypothesis."):
            yield (
                f"`help` shows {name} as {text}. Give the type an alias, and start the module "
                "with:\nfrom __future__ import annotations"
            )


def faults_of_bound(info):
    paragraphs = (" ".join(text.split()) for text in docstring(info.function).split("\n\n"))
    stated = next((text for text in paragraphs if re.match("Error( on the CPU)?:", text)), "")
    openings = (bound_sentence(info),) if info.bounds else EXACT
    if not stated.startswith(openings):
        yield "Start a paragraph with:\n" + "\nor\n".join(openings)
    scaled = getattr(info.measure, "scale", None) is not None
    for sentence, wanted in ((SCALED, scaled), (FLUSHES, info.flushes)):
        if (sentence in stated) != wanted:
            yield f"{'Add' if wanted else 'Remove'}: {sentence}"


def test_every_public_docstring():
    exported = dict(pair for module in MODULES for pair in public(module))
    assert {info.function for info in INFOS.values()} <= set(exported.values())
    faults = []
    for name, found in exported.items():
        signature = () if inspect.isclass(found) else faults_of_signature(found)
        faults += [f"{name}: {fault}" for fault in (*faults_of_text(found), *signature)]
    faults += [f"{name}: {fault}" for name, op in INFOS.items() for fault in faults_of_bound(op)]
    assert not faults, "\n\n".join(faults)
