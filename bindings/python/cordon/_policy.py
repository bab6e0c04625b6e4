"""Turns keyword arguments into the library's settings."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from datetime import timedelta
from typing import Any

from . import _library
from ._errors import InvalidError
from ._options import LONG_LIVED, ONE_SHOT, Option


def spell(name: str, kind: str, value: Any) -> bytes:
    if isinstance(value, str | bytes | os.PathLike):
        return _library.word(value)
    if isinstance(value, bool):
        if kind in ("switch", "choice"):
            return b"true" if value else b"false"
    elif isinstance(value, timedelta) and kind == "duration":
        return spell(name, kind, value.total_seconds())
    elif isinstance(value, int | float) and kind in ("duration", "number"):
        return f"{value:f}".rstrip("0").rstrip(".").encode()
    raise TypeError(f"{name}= takes a {kind}, and not a {type(value).__name__}")


def _pairs(name: str, pairs: Mapping[str, Any]) -> Iterator[bytes]:
    for key, value in pairs.items():
        if "=" in key:
            raise InvalidError(f"{name}: the name {key!r} holds '='")
        yield _library.word(key) + (b"" if value is None else b"=" + spell(name, "text", value))


def values(name: str, option: Option, value: Any) -> list[bytes]:
    if value is None:
        return []
    if isinstance(value, Mapping):
        if not option.has_pairs:
            raise TypeError(f"{name}= takes no mapping")
        return list(_pairs(name, value))
    if not option.is_list or isinstance(value, str | bytes) or not isinstance(value, Iterable):
        return [spell(name, option.kind, value)]
    # An empty allow-list allows nothing, which leaving it out would not say.
    return [spell(name, option.kind, item) for item in value] or [b""] * option.is_allow_list


def unknown(name: str, known: Iterable[str]) -> TypeError:
    import difflib

    if name in ("capture_output", "text", "encoding"):
        return TypeError(
            f"there is no need for {name}=: a result has the text in stdout, and the bytes in stdout_bytes"
        )
    if name in ONE_SHOT and name in LONG_LIVED:
        return TypeError(f"{name}= is for a whole sandbox: give it to Sandbox() or run()")
    if name in ONE_SHOT or name in LONG_LIVED:
        return TypeError(f"{name}= is only for {'run() and spawn()' if name in ONE_SHOT else 'Sandbox()'}")
    nearest = difflib.get_close_matches(name, known, 1)
    return TypeError(f"there is no option {name}=" + (f"; did you mean {nearest[0]}=?" if nearest else ""))


def make_policy(options: Mapping[str, Any], table: Mapping[str, Option]) -> _library.Policy:
    policy = _library.make(_library.Policy, "policy_new")
    for name, value in options.items():
        if name not in table:
            raise unknown(name, table)
        for text in values(name, table[name], value):
            _library.call("policy_set", policy, table[name].key.encode(), text)
    return policy
