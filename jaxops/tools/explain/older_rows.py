"""Reads the rows that releases stored before a row had a `cause` and a `move`.

Those files hold both only as text, in a wording that can no longer change.
"""

import re
from typing import Any


def completed(row: Any) -> Any:
    """Anything that is no such row is left as it is, to be validated."""
    if not isinstance(row, dict) or "cause" in row:
        return row
    cause = re.split("; |, and ", str(row.get("reason")))[0]
    found = re.fullmatch(r"(cast to|start from) (\w+), which (.*)", str(row.get("advice")))
    move = found and {"to": found[2], "loss": found[3], "on_the_host": found[1] == "start from"}
    return row | {"cause": cause, "move": move}
