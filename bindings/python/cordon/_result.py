from __future__ import annotations

import ctypes
import functools
import json
from typing import Any

from . import _library
from ._errors import CommandError, CommandNotFoundError, CommandTimeoutError
from ._reports import Denial

_NOT_FOUND_STATUS = 127

_result_status = _library.function("result_status", ctypes.c_int)
_result_output = _library.function("result_output", ctypes.c_void_p)
_result_receipt = _library.function("result_receipt", ctypes.c_char_p)
_result_json = _library.function("result_json", ctypes.c_char_p)


def _output(outcome: _library.Outcome, stream: int) -> bytes:
    size = ctypes.c_size_t()
    start = _result_output(outcome, stream, ctypes.byref(size))
    # string_at counts with an int, which max_output can pass.
    return (ctypes.c_char * size.value).from_address(start).raw if size.value else b""


class Result:
    """What a command did, and what was enforced."""

    def __init__(self, args: list[str], outcome: _library.Outcome) -> None:
        self.args = args
        self.returncode: int = _result_status(outcome)
        """The command's own status; 128+N after signal N, 124 after a timeout, 127 if it was not found."""
        self.stdout_bytes = _output(outcome, 1)
        self.stderr_bytes = _output(outcome, 2)
        receipt = _result_receipt(outcome)
        self.receipt: str | None = receipt and receipt.decode()
        """With `sign=True` or `receipt=`: the signed envelope, for `verify`."""
        self._json: bytes = _result_json(outcome)

    @functools.cached_property
    def stdout(self) -> str:
        """As UTF-8, with U+FFFD for other bytes. `stdout_bytes` is exact."""
        return self.stdout_bytes.decode(errors="replace")

    @functools.cached_property
    def stderr(self) -> str:
        return self.stderr_bytes.decode(errors="replace")

    @functools.cached_property
    def report(self) -> dict[str, Any]:
        """Every field, as `cordon run --result` writes them."""
        fields: dict[str, Any] = json.loads(self._json)
        return fields

    @property
    def ok(self) -> bool:
        return self.returncode == 0

    @property
    def outcome(self) -> str:
        """Such as "exited", "signaled", "timeout" or "out_of_memory"."""
        return str(self.report["outcome"])

    @property
    def error(self) -> str | None:
        """Why the command could not be run, or its receipt not be made."""
        return self.report.get("error") or self.report.get("receipt_error")

    @property
    def denials(self) -> list[Denial]:
        return list(self.report.get("denials", ()))

    @property
    def step(self) -> str | None:
        """The id of what it changed in the host's folders."""
        return self.report.get("step")

    @property
    def stage(self) -> str | None:
        """With `stage=True`: the id of the changes that wait for `commit`."""
        return self.report.get("stage")

    def check(self) -> Result:
        """Raises CommandError unless the command succeeded."""
        if self.returncode == _NOT_FOUND_STATUS and self.error:
            raise CommandNotFoundError(self)
        if self.returncode:
            raise (CommandTimeoutError if self.outcome == "timeout" else CommandError)(self)
        return self

    def __repr__(self) -> str:
        output = f"stdout={self.stdout_bytes[:200]!r}, stderr={self.stderr_bytes[:200]!r}"
        return f"Result(args={self.args!r}, returncode={self.returncode}, outcome={self.outcome!r}, {output})"


def checked(result: Result, check: bool) -> Result:
    """As in subprocess, a command that could not be run or was cut short always raises: what it gave must not pass for
    the whole."""
    if result.returncode and (check or result.error or result.outcome not in ("exited", "signaled")):
        result.check()
    return result
