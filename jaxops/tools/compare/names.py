"""Pairs the names of two sides."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping

Rename = Mapping[str, str] | Callable[[str], str]


def partners(
    goldens: Collection[str],
    actuals: Iterable[str],
    rename: Rename | None,
    varying: Rename | None = None,
) -> dict[str, str]:
    """The actual's name for each of the golden's that has one.

    Equal names pair first. `rename` is then tried on the golden's, on the actual's and on both,
    so that `w` to `weight` does not corrupt a `weight`, and a timestamp goes from each side.
    Last, `varying` is applied too. Names that only it makes equal pair in their order.
    """
    found: dict[str, str] = {}
    spare = dict.fromkeys(actuals)
    keys: list[tuple[Callable[[str], str], Callable[[str], str]]] = [(str, str), (_nfc, _nfc)]
    new = _nfc if rename is None else _renamer(rename)
    keys += [(new, _nfc), (_nfc, new), (new, new)] * (rename is not None)
    steady = _renamer(varying or {})
    last = (lambda name: steady(new(name)),) * 2
    for golden_key, actual_key in (*keys, last):
        left = _grouped((name for name in goldens if name not in found), golden_key)
        for key, names in _grouped(spare, actual_key).items():
            if key not in left:
                continue
            if len(several := max(left[key], names, key=len)) > 1 and golden_key is not last[0]:
                raise ValueError(
                    f"compare: {several[0]} and {several[1]} would both pair as {key}. "
                    "Rename them so that they stay apart."
                )
            for golden, actual in zip(left[key], names, strict=False):
                found[golden] = actual
                del spare[actual]
    return found


def _nfc(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def _grouped(names: Iterable[str], key: Callable[[str], str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(key(name), []).append(name)
    return groups


def _renamer(rename: Rename) -> Callable[[str], str]:
    if callable(rename):
        return lambda name: _nfc(rename(_nfc(name)))
    if not isinstance(rename, Mapping) or not all(
        isinstance(text, str) for rule in rename.items() for text in rule
    ):
        raise TypeError(
            f"compare: rename is {rename!r}. Give a function of a name, or a mapping from "
            "regular expressions to their replacements."
        )
    rules = {_nfc(old): new for old, new in rename.items()}

    def renamed(name: str) -> str:
        name = _nfc(name)
        if name in rules:  # such as ['w'], which is not meant as an expression
            return _nfc(rules[name])
        for old, new in rules.items():
            try:
                name = re.sub(old, new, name)
            except (re.error, IndexError) as error:
                raise ValueError(f"compare: cannot rename {old!r} to {new!r}: {error}") from None
        return _nfc(name)

    return renamed
