"""The types of the library's reports. They have the fields of the command's --json output, of which more may come."""

from __future__ import annotations

from typing import Literal, TypedDict


class Denial(TypedDict):
    kind: str
    target: str
    rule: str
    remedy: str | None


class FileInfo(TypedDict):
    name: str
    path: str
    type: Literal["file", "directory", "symlink", "other"]
    size_bytes: int
    mode: int
    uid: int
    gid: int
    modified_at: str | None
    target: str | None
    target_type: str | None


class FileEvent(TypedDict):
    type: Literal["create", "write", "remove", "rename", "chmod", "overflow"]
    path: str


class Change(TypedDict):
    path: str
    change: str
    type: str | None
    conflict: str | None


class Changes(TypedDict, total=False):
    id: str
    workspace: str
    changes: list[Change]
    step: str | None
    previous: str | None
    staged: bool
    held: list[dict[str, object]]
    held_back: list[dict[str, object]]
    not_undone: list[dict[str, object]]
    notices: list[str]


class Snapshot(TypedDict):
    id: str
    name: str | None
    sandbox: str
    provider: str
    host: str | None
    created_at: str
    size_bytes: int
    has_processes: bool
