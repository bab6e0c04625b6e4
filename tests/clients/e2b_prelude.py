"""
usage: python e2b_prelude.py MODULE SCRIPT GIVEN

Runs a test's script, which may use await, with the module's exports and a few helpers in scope.
"""

import ast
import asyncio
import contextlib
import importlib
import json
import linecache
import re
import sys
import time
import traceback


def _attempts(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        yield


def until(condition):
    for _ in _attempts(condition):
        time.sleep(0.02)


async def async_until(condition):
    for _ in _attempts(condition):
        await asyncio.sleep(0.02)


@contextlib.contextmanager
def raises(kind, pattern=""):
    try:
        yield
    except kind as error:
        assert re.search(pattern, str(error)), f"{pattern!r} is not in {error!r}"
    else:
        raise AssertionError(f"no {kind} was raised")


def equal(found, expected):
    assert found == expected, f"{found!r} is not {expected!r}"


def sh(box, command, **options):
    return box.commands.run(command, **options).stdout


def main(module, script, given):
    scope = {"asyncio": asyncio, "json": json, "given": json.loads(given)}
    scope |= {helper.__name__: helper for helper in (until, async_until, raises, equal, sh)}
    for name in ("e2b", module):
        scope |= {key: value for key, value in vars(importlib.import_module(name)).items() if key[0] != "_"}
    # So that a traceback shows the script's lines.
    linecache.cache["script"] = (len(script), None, script.splitlines(True), "script")
    sys.excepthook = traceback.print_exception
    if coroutine := eval(compile(script, "script", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), scope):
        asyncio.run(coroutine)


main(*sys.argv[1:])
