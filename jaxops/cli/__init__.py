"""The `jaxops` command."""

import typer

from jaxops.cli.check import check
from jaxops.cli.compare import compare
from jaxops.cli.explain import explain
from jaxops.cli.table import table

app = typer.Typer(
    help="CANN's math operators in JAX, with the device policy of the Ascend chips.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(check)
app.command()(explain)
app.command()(compare)
app.command()(table)
