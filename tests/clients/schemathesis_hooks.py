"""
Gives schemathesis real things to act on, since a made-up id only gets 404, and notes each operation that succeeded.

API_URL and API_TOKEN lead to the server, and SUCCESSES is the file for those notes.
"""

import json
import os
import zlib

import requests
import schemathesis
from hypothesis import strategies

session = requests.Session()
session.headers["Authorization"] = f"Bearer {os.environ['API_TOKEN']}"
state = {"sandbox": None, "operation": None, "succeeded": set()}
PATHS = {"listFolder": "folder", "makeFolder": "folder/new"}
# Each of these leaves its sandbox unfit for another call.
ENDINGS = {"destroySandbox", "extendSandbox", "commitChanges", "discardChanges"}


schemathesis.openapi.format("cordon-duration", strategies.from_regex(r"[1-9][0-9]?(\.5)? ?(s|m)|1h30m", fullmatch=True))
_words = strategies.text(strategies.characters(min_codepoint=1, codec="utf-8"))
schemathesis.openapi.format("json-object", strategies.dictionaries(_words, _words).map(json.dumps))


@schemathesis.deserializer("application/x-ndjson")
def last_line(_context, response):
    """The document describes one line. The other tests hold each line to it."""
    return (
        json.loads(response.content.splitlines()[-1])
        if response.content
        else {"schema_version": 1, "type": "keepalive"}
    )


def call(method, route, **options):
    answer = session.request(method, f"{os.environ['API_URL']}/v1/{route}", timeout=120, **options)
    assert answer.ok, answer.text
    return answer.json() if answer.content else None


def sandbox_for(operation):
    if state["operation"] != operation or operation in ENDINGS:
        if state["sandbox"]:
            call("DELETE", f"sandboxes/{state['sandbox']}")
        profile = "project" if operation.endswith(("Changes", "Diff")) else "base"
        state.update(operation=operation, sandbox=call("POST", "sandboxes", json={"profile": profile})["id"])
        call("PUT", f"sandboxes/{state['sandbox']}/files", params={"path": "folder/file"}, data=b"text")
        if operation in ("commitChanges", "discardChanges"):
            call("DELETE", f"sandboxes/{state['sandbox']}")
    return state["sandbox"]


def make_real(case, operation):
    path, query = case.path_parameters, case.query
    if "sandbox" in path:
        path["sandbox"] = sandbox_for(operation)
    if "exec" in path:
        command = {"argv": ["sleep", "5"], "detach": True, "terminal": {"rows": 24, "columns": 80}}
        path["exec"] = call("POST", f"sandboxes/{sandbox_for(operation)}/execs", json=command)["id"]
    if "snapshot" in path:
        path["snapshot"] = call("POST", f"sandboxes/{sandbox_for(operation)}/snapshots", json={})["id"]
    if operation not in state["succeeded"] and isinstance(query.get("path"), str) and query["path"]:
        query["path"] = PATHS.get(operation, "folder/file")
    if operation not in state["succeeded"] and case.meta.generation.mode.is_positive:
        if operation == "moveFile":
            case.body = {"from": "folder/file", "to": "moved"}
        if operation == "verifyReceipt":
            command = {"argv": ["true"], "receipt": True}
            case.body = call("POST", f"sandboxes/{sandbox_for(operation)}/execs", json=command)["receipt"]


@schemathesis.hook
def before_call(_context, case, _options):
    operation = case.operation.definition.raw["operationId"]
    case.path_parameters, case.query = case.path_parameters or {}, case.query or {}
    if str(case.query.get("follow")).lower() == "true":
        case.query["follow"] = "false"  # It would never end.
    keeps_its_own = operation in state["succeeded"] and zlib.crc32(repr(case.path_parameters).encode()) % 4 == 0
    if case.meta and case.meta.phase.name.value != "stateful" and not keeps_its_own:
        make_real(case, operation)


@schemathesis.hook
def after_call(_context, case, response):
    operation = case.operation.definition.raw["operationId"]
    if response.status_code < 300 and operation not in state["succeeded"]:
        state["succeeded"].add(operation)
        with open(os.environ["SUCCESSES"], "a") as notes:
            print(operation, file=notes)
