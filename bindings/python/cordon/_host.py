"""What belongs to no one sandbox: listings, this host's abilities, and receipts."""

from __future__ import annotations

import ctypes
import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from . import _library
from ._command import as_bytes
from ._errors import InvalidError
from ._interrupt import interruptible
from ._library import StrPath
from ._options import ONE_SHOT, RunPolicy
from ._policy import make_policy
from ._reports import Snapshot

if TYPE_CHECKING:
    from typing_extensions import Unpack


@interruptible
def sandboxes(*, metadata: Mapping[str, object] | None = None) -> list[dict[str, Any]]:
    """The records that `cordon list` shows, oldest first; with `metadata`, those that have all of it."""
    wanted = None if metadata is None else json.dumps(dict(metadata))
    return list(_library.report("list", _library.filters(metadata=wanted)))


@interruptible
def snapshots(*, sandbox: str | None = None, name: str | None = None) -> list[Snapshot]:
    return list(_library.report("snapshots", _library.filters(sandbox=sandbox, name=name)))


@interruptible
def remove_snapshot(id_or_name: str) -> None:
    """Sandboxes that were made from it stay whole."""
    _library.call("snapshot_remove", _library.word(id_or_name))


@interruptible
def doctor() -> dict[str, Any]:
    """What each provider can enforce on this host."""
    return dict(_library.report("doctor"))


@interruptible
def explain(*subjects: StrPath, **options: Unpack[RunPolicy]) -> dict[str, Any]:
    """What a command would get under these options, and the rule that decides each path or host. It runs nothing."""
    return dict(_library.report("explain", make_policy(options, ONE_SHOT), _library.words(subjects)))


@interruptible
def public_key() -> str:
    """The key that checks this user's receipts, as PEM."""
    return _library.text("public_key")


@interruptible
def verify(
    receipt: str | bytes | None, *, key: str | None = None, stdout: bytes | None = None, stderr: bytes | None = None
) -> dict[str, Any]:
    """Returns the statement of a receipt that `key` has signed, by default this user's own. Output that is given
    must be what the receipt records."""
    if receipt is None:
        raise InvalidError("there is no receipt: run the command with sign=True, and see the result's error")
    envelope = as_bytes(receipt)
    statement = _library.text("receipt_verify", envelope, ctypes.c_size_t(len(envelope)), _library.optional_word(key))
    for stream, output in ((b"stdout", stdout), (b"stderr", stderr)):
        if output is not None:
            with _library.memory_file() as file:
                file.write(as_bytes(output))
                file.seek(0)
                _library.call("receipt_check", statement.encode(), stream, file.fileno())
    return dict(json.loads(statement))
