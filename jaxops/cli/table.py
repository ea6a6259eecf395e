"""`jaxops table`."""

from dataclasses import asdict
from typing import Annotated

import typer

from jaxops.cli.common import Json, Ops, bad_input_exits, print_json, stdout
from jaxops.policy.listing import capabilities


def table(
    ops: Ops = None,
    soc: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A chip or a TOML table; repeatable. All, if left out."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Show which dtypes each chip runs on the AI Core and on the AI CPU."""
    with bad_input_exits():
        found = capabilities(ops or None, soc or None)
    if as_json:
        print_json({"routes": [asdict(route) for route in found]})
    else:
        stdout.print(found)
