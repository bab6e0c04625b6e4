"""Run commands that nobody has vetted in a sandbox, and learn what was enforced. `cordon.aio` is the same for asyncio.

>>> cordon.run(["make", "test"], memory="2G", timeout=600).returncode
>>> with cordon.Sandbox(allow_registry="pip") as sandbox:
...     sandbox.exec(["pip", "install", "requests"], check=True)
"""

from ._changes import Diff, commit, diff, discard, steps, undo
from ._command import DEVNULL, PIPE, STDOUT, ExecOptions, RunOptions
from ._errors import (
    AccessError,
    CommandError,
    CommandNotFoundError,
    CommandTimeoutError,
    ConflictError,
    CordonError,
    ExistingFileError,
    GoneError,
    InvalidError,
    LimitError,
    MissingFileError,
    NoAnswerError,
    NotFoundError,
    ProtocolError,
    RefusedError,
    SystemCallError,
    UnavailableError,
)
from ._files import Files, Watch
from ._host import doctor, explain, public_key, remove_snapshot, sandboxes, snapshots, verify
from ._library import VERSION
from ._options import RunPolicy, SandboxPolicy
from ._process import Process, run, spawn
from ._reports import Change, Changes, Denial, FileEvent, FileInfo, Snapshot
from ._result import Result
from ._sandbox import Sandbox

__version__ = VERSION

__all__ = [
    "DEVNULL", "PIPE", "STDOUT", "AccessError", "Change", "Changes", "CommandError", "CommandNotFoundError",
    "CommandTimeoutError", "ConflictError", "CordonError", "Denial", "Diff", "ExecOptions", "ExistingFileError",
    "FileEvent", "FileInfo", "Files", "GoneError", "InvalidError", "LimitError", "MissingFileError", "NoAnswerError",
    "NotFoundError", "Process", "ProtocolError", "RefusedError", "Result", "RunOptions", "RunPolicy", "Sandbox",
    "SandboxPolicy", "Snapshot", "SystemCallError", "UnavailableError", "Watch", "commit", "diff", "discard", "doctor",
    "explain", "public_key", "remove_snapshot", "run", "sandboxes", "snapshots", "spawn", "steps", "undo", "verify",
]  # fmt: skip
