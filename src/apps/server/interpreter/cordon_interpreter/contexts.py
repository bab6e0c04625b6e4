"""The sandbox's contexts. Their list is kept in a file, so that an id stays valid in a fork, or after a crash."""

from __future__ import annotations

import contextlib
import json
import os
import threading
import uuid

from .context import Context
from .kernel import FOLDER, KernelError, find_spec

FILE = FOLDER / "contexts.json"
FORMAT_VERSION = 1
MAX_CONTEXTS = 64
SHORT_NAMES = {"js": "javascript", "ts": "typescript", "py": "python", "sh": "bash"}
NOT_CARRIED_OVER = "the sandbox was started from a snapshot, or the interpreter was killed"


class UnknownContextError(Exception):
    pass


def _language(name: str | None) -> str:
    name = (name or "python").strip().lower()
    return SHORT_NAMES.get(name, name)


class Contexts:
    def __init__(self, cwd: str) -> None:
        self._cwd = cwd
        self._lock = threading.RLock()
        self._contexts: dict[str, Context] = {}
        self._defaults: dict[str, str] = {}  # ids by language
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            stored = json.loads(FILE.read_text())
            if stored["version"] == FORMAT_VERSION:
                self._contexts = {each["id"]: Context(**each, loss=NOT_CARRIED_OVER) for each in stored["contexts"]}
                self._defaults = stored["defaults"]
        for language in "python", "javascript":
            with contextlib.suppress(LookupError, ValueError):
                self.default(language)

    def _save(self) -> None:
        """On a full disk the contexts still work."""
        with contextlib.suppress(OSError):
            draft = FILE.with_suffix(".new")
            stored = {"version": FORMAT_VERSION, "contexts": self.describe(), "defaults": self._defaults}
            draft.write_text(json.dumps(stored))
            draft.replace(FILE)

    def _add(self, language: str, cwd: str) -> Context:
        find_spec(language)
        if len(self._contexts) >= MAX_CONTEXTS:
            raise ValueError(f"a sandbox has at most {MAX_CONTEXTS} contexts: remove one")
        context = Context(str(uuid.uuid4()), language, cwd)
        self._contexts[context.id] = context
        return context

    def describe(self) -> list[dict[str, str]]:
        with self._lock:
            return [context.describe() for context in self._contexts.values()]

    def default(self, language: str | None) -> Context:
        language = _language(language)
        with self._lock:
            if self._defaults.get(language) not in self._contexts:
                self._defaults[language] = self._add(language, self._cwd).id
                self._save()
            return self._contexts[self._defaults[language]]

    def find(self, id: str) -> Context:
        if context := self._contexts.get(id):
            return context
        raise UnknownContextError(f"there is no context {id!r}")

    def create(self, language: str | None, cwd: str | None) -> Context:
        cwd = os.path.normpath(os.path.join(self._cwd, os.path.expanduser(cwd or ".")))
        if not os.path.isdir(cwd) or not os.access(cwd, os.X_OK):
            raise ValueError(f"the cwd {cwd!r} is not a folder that the sandbox's user can enter")
        with self._lock:
            context = self._add(_language(language), cwd)
            self._save()
        try:
            context.restart()
        except KernelError:
            self.remove(context.id)
            raise
        return context

    def remove(self, id: str) -> None:
        with self._lock:
            context = self._contexts.pop(self.find(id).id)
            self._save()
        context.remove()
