"""An exception for each of the library's codes."""

from __future__ import annotations

import errno
import re
from typing import TYPE_CHECKING

from ._options import LONG_LIVED, ONE_SHOT

if TYPE_CHECKING:
    from ._result import Result


class CordonError(Exception):
    """The message names the cause and the remedy. `errno` is the system's, if it had one."""

    errno: int | None = None


class InvalidError(CordonError, ValueError):
    """Bad input. Nothing was run."""


class RefusedError(CordonError):
    """The policy cannot be enforced here, or the deployment config forbids it."""


class NotFoundError(CordonError):
    """There is no such sandbox, snapshot, stage, step, profile or file."""


class ConflictError(CordonError):
    """The name is taken, or what it names is in use or was changed meanwhile."""


class GoneError(CordonError):
    """The sandbox has expired, failed or been destroyed."""


class LimitError(CordonError):
    """A stated size, count or rate was passed."""


class NoAnswerError(CordonError, TimeoutError):
    """A sandbox, engine or host did not answer in time."""


class UnavailableError(CordonError):
    """A provider, engine or host cannot be used."""


class ProtocolError(CordonError):
    """The other side sent something malformed."""


class SystemCallError(CordonError):
    """A system call failed: see `errno`."""


class MissingFileError(NotFoundError, FileNotFoundError):
    pass


class ExistingFileError(ConflictError, FileExistsError):
    pass


class AccessError(SystemCallError, PermissionError):
    pass


class CommandError(CordonError):
    """A command could not be run, was cut short, or failed under `check=True`."""

    def __init__(self, result: Result) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        result = self.result
        lines = [f"{result.args[0]!r} ended with the status {result.returncode} ({result.outcome})"]
        lines += ["its sandbox has expired or was destroyed, or it was told to end"] * (result.outcome == "killed")
        lines += filter(None, [result.error, result.stderr_bytes[-2000:].decode(errors="replace").strip()])
        lines += [f"denied: {denial['target']}; {denial['remedy'] or denial['rule']}" for denial in result.denials[:10]]
        # A traceback goes to a terminal, which the command's words must not control.
        return with_keywords(re.sub(r"[\0-\b\v-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], "\n".join(lines)))


class CommandNotFoundError(CommandError, FileNotFoundError):
    """The sandbox has no such program."""


class CommandTimeoutError(CommandError, TimeoutError):
    """A command was stopped by its `timeout`. The result has its output so far."""


_BY_CODE: dict[int, type[CordonError]] = {
    1: InvalidError,
    2: RefusedError,
    3: NotFoundError,
    4: ConflictError,
    5: GoneError,
    6: LimitError,
    7: NoAnswerError,
    8: UnavailableError,
    9: ProtocolError,
    10: SystemCallError,
}
_BY_ERRNO: dict[tuple[int, int], type[CordonError]] = {
    (3, errno.ENOENT): MissingFileError,
    (4, errno.EEXIST): ExistingFileError,
    (10, errno.EACCES): AccessError,
    (10, errno.EPERM): AccessError,
}
_KEYWORDS = {f"--{option.key.replace('_', '-')}": name for name, option in (ONE_SHOT | LONG_LIVED).items()}
_KEYWORDS |= {"--force": "force", "--held": "held"}


def with_keywords(message: str) -> str:
    """A remedy names the command's flags. They are not replaced, since the message may also quote the user."""
    flags = dict.fromkeys(flag for flag in re.findall(r"--[a-z-]+", message) if flag in _KEYWORDS)
    hints = ", ".join(f"{flag} is {_KEYWORDS[flag]}=" for flag in flags)
    return f"{message} (in Python, {hints})" if hints else message


def from_library(code: int, system_errno: int, message: str) -> CordonError:
    error = (_BY_ERRNO.get((code, system_errno)) or _BY_CODE.get(code, CordonError))(with_keywords(message))
    error.errno = system_errno or None
    return error
