"""The manual's reference for the commands, from their help."""

import inspect
import re
from typing import Any

import typer.main

from jaxops.cli import app
from scripts.markdown import table


def commands() -> str:
    group: Any = typer.main.get_command(app)
    return "\n\n".join(_section(name, command) for name, command in group.commands.items())


def _section(name: str, command: Any) -> str:
    arguments = [p.metavar for p in command.params if p.param_type_name == "argument"]
    usage = " ".join(["jaxops", name, *arguments, "[OPTIONS]"])
    rows = table(["argument", "meaning"], map(_row, command.params))
    text = _escaped(inspect.cleandoc(command.help))
    return f"## {name}\n\n```text\n{usage}\n```\n\n{text}\n\n{rows}"


def _row(parameter: Any) -> list[str]:
    is_option = parameter.param_type_name == "option"
    is_flag = is_option and parameter.is_flag
    names = ", ".join(parameter.opts) if is_option else ""
    value = "" if is_flag else parameter.metavar or "VALUE"
    sentences = [_escaped(parameter.help)]
    if parameter.envvar:
        sentences.append(f"`{parameter.envvar}` sets it too.")
    if parameter.required and is_option:
        sentences.append("It is required.")
    elif parameter.default is not None and not is_flag:
        sentences.append(f"The default is `{parameter.default}`.")
    cells = [f"`{f'{names} {value}'.strip()}`", " ".join(sentences)]
    return [cell.replace("|", r"\|") for cell in cells]


def _escaped(text: str) -> str:
    """Help is plain text, apart from its code spans."""
    return re.sub(r"(`.*?`)|[*<]", lambda found: found[1] or f"\\{found[0]}", text)
