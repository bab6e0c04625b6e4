"""What commands changed in the host's folders: steps, which can be undone, and stages, which wait for a commit."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, cast

from . import _library
from ._errors import InvalidError, NotFoundError, UnavailableError
from ._interrupt import interruptible
from ._library import StrPath
from ._reports import Change, Changes
from ._result import Result


class _HasId(Protocol):
    @property
    def id(self) -> str: ...


# A result, a sandbox, or the id of a step, stage or sandbox.
Target = Result | _HasId | str
Paths = StrPath | Sequence[StrPath] | None

_DIFF_HELD = 8
_FORCE, _COMMIT_HELD, _DRY_RUN = 1, 2, 2


@dataclass(frozen=True)
class Diff:
    patch: bytes
    "For `git apply`. It is the command's own bytes, so take care on a terminal."
    report: Changes

    @property
    def changes(self) -> list[Change]:
        return self.report["changes"]

    def __str__(self) -> str:
        return self.patch.decode(errors="replace")


def _identify(target: Target) -> tuple[str, bytes]:
    """Whether it is a "stage" or a "step", and its id."""
    if target is None:  # Such as the step of a command that changed nothing, which must not stand for another's.
        raise TypeError("a result, a sandbox or an id is needed: steps() lists the ids")
    if isinstance(target, Result):
        if found := target.stage or target.step:
            return "stage" if target.stage else "step", found.encode()
        if "undo" in target.report.get("missing", ()):
            raise UnavailableError("this provider keeps no record of a command's changes: use stage=True")
        raise NotFoundError("the command changed nothing in the host's folders")
    name = _library.word(target if isinstance(target, str) else target.id)
    try:
        staged = _library.report("sandbox_inspect", _library.make(_library.Sandbox, "sandbox_open", name))["staged"]
    except NotFoundError:
        staged = False
    return "stage" if staged else "step", name


def _paths(paths: Paths) -> object:
    if paths is None:
        return None
    chosen = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not chosen:
        raise InvalidError("the list of paths is empty: leave it out to take them all")
    return _library.words(chosen)


@interruptible
def diff(target: Target, paths: Paths = None, *, held: bool = False) -> Diff:
    """`paths` start from the workspace. `held` adds the guarded files that a stage's commit would hold back."""
    try:
        kind, name = _identify(target)
    except NotFoundError:
        return Diff(b"", {"changes": []})
    function = "stage_diff_paths" if kind == "stage" else "step_diff"
    with _library.memory_file() as patch:
        report = _library.report(function, name, _paths(paths), _DIFF_HELD if held else 0, patch.fileno())
        patch.seek(0)
        return Diff(patch.read(), report)


@interruptible
def undo(target: Target, paths: Paths = None, *, force: bool = False, dry_run: bool = False) -> Changes:
    """Takes a step back; of a sandbox, its last. If someone has changed one of its paths since, it raises ConflictError
    and changes nothing. "not_undone" in the report has what had to stay."""
    kind, name = _identify(target)
    if kind == "stage":
        raise InvalidError("these changes are staged, and have not reached the workspace: use discard()")
    flags = (_FORCE if force else 0) | (_DRY_RUN if dry_run else 0)
    return cast(Changes, _library.report("step_undo", name, _paths(paths), flags))


@interruptible
def commit(target: Target, paths: Paths = None, *, force: bool = False, held: bool = False) -> Changes:
    """Applies a stage whose sandbox has ended, or the files that a step holds: all of them, or none."""
    kind, name = _identify(target)
    flags = (_FORCE if force else 0) | (_COMMIT_HELD if held else 0)
    return cast(Changes, _library.report(f"{kind}_commit", name, _paths(paths), flags))


@interruptible
def discard(target: Target) -> None:
    """Drops a stage, or the record of a step. The workspace stays as it is."""
    kind, name = _identify(target)
    _library.call(f"{kind}_discard", name)


@interruptible
def steps(*, workspace: StrPath | None = None, sandbox: str | None = None, limit: int | None = None) -> list[Any]:
    """Those of a sandbox or a workspace, by default the current folder's, newest first."""
    return list(_library.report("steps", _library.filters(workspace=workspace, sandbox=sandbox, limit=limit)))
