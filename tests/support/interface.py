"""What programs can be written against, as one fact a line. A later release may add facts, and never drop one."""

import json
import re
import subprocess

from .api import operations, specification
from .build import REPOSITORY, SYSTEM_PATH
from .sandboxes import Sandbox

HEADER = REPOSITORY / "include/cordon.h"
# The keys of these objects are the user's data, or depend on the host.
OPEN_OBJECTS = ("metadata", "remedies", "energy.cpu")


def _tool(*argv, **options):
    return subprocess.run(
        argv, env={"PATH": SYSTEM_PATH}, text=True, stdout=subprocess.PIPE, check=True, **options
    ).stdout


def of_library(cordon):
    """Symbols with their versions, prototypes as the compiler sees them, constants, and the one open structure."""
    for line in _tool("nm", "-D", "--defined-only", cordon.programs / "libcordon.so").splitlines():
        yield f"symbol {line.split()[-1]}"
    yield "soname " + re.search(r"soname: \[(.*)\]", _tool("readelf", "-d", cordon.programs / "libcordon.so"))[1]

    code = _tool("gcc", "-E", "-P", HEADER)
    expressions = [*sorted(set(re.findall(r"\bCORDON_\w+", code))), "sizeof(cordon_error)"]
    expressions += [f"offsetof(cordon_error, {field})" for field in ("code", "system_errno", "message")]
    prints = "".join(f'printf("constant {each} = %ld\\n", (long){each});' for each in expressions)
    program, prototypes = cordon.root / "constants", cordon.root / "prototypes"
    source = f'#include "{HEADER}"\n#include <stdio.h>\nint main(void) {{ {prints} }}\n'
    _tool("gcc", "-aux-info", prototypes, "-o", program, "-xc", "-", input=source)
    yield from _tool(program).splitlines()
    yield from (f"function {found}" for found in re.findall(r"cordon\.h:.*\*/ extern (.*);", prototypes.read_text()))
    yield from (f"type {found}" for found in re.findall(r"^(typedef .*\(.*\));", code, re.MULTILINE))


def of_command(cordon):
    """Verbs and flags. The policy file's keys are the flags of `run` and `create`."""
    for verb in re.findall(r"^  ([a-z-]+) ", cordon("help", "--all").ok().stdout, re.MULTILINE):
        yield f"verb {verb}"
        page = cordon("help", verb, "--all").ok().stdout
        for flag, argument in re.findall(r"^  (--[a-z-]+)( [^ ])?", page, re.MULTILINE):
            yield f"flag {verb} {flag}" + (" VALUE" if argument else "")


def _fields(path, value):
    kind = {dict: "object", list: "array", str: "string", bool: "boolean", type(None): "null"}.get(
        type(value), "number"
    )
    yield f"{path} {'null' if value == [] else kind}"
    if kind == "object" and not path.endswith(OPEN_OBJECTS):
        for name, member in value.items():
            yield from _fields(f"{path}.{name}", member)
    for item in value if kind == "array" else ():
        yield from _fields(f"{path}[]", item)


def _reports(cordon):
    receipt = cordon.root / "receipt.json"
    flags = ["--stage", "--allow-host", "ok.test", "--timeout", "10m", "--receipt", receipt]
    result = cordon.sh("echo new >file; getent hosts denied.test; exit 3", flags=flags).expect(3).result
    yield "result", result
    yield "receipt", json.loads(receipt.read_text())
    yield "verify", cordon("verify", receipt, "--json").json()
    yield "diff", cordon("diff", result["stage"], "--json").json()
    yield "commit", cordon("commit", result["stage"], "--json").json()
    yield "refusal", cordon.sh("true", flags=["--read", "missing"]).expect(125).result
    yield "explain", cordon("explain", "--json", "--allow-host", "ok.test", "file", "ok.test").json()
    yield "token", cordon("token", "create", "agent", "--json").json()
    sandbox = Sandbox(cordon, "--name", "work", "--profile", "base")
    sandbox.await_exec(sandbox.detach("true"))
    for verb in ("inspect", "ps", "events"):
        yield verb, sandbox(verb, "--json").json()
    for verb in ("list", "profiles", "doctor"):
        yield verb, cordon(verb, "--json").json()


def of_reports(cordon):
    for name, report in _reports(cordon):
        yield from _fields(f"json {name}", report)


def _properties(path, schema):
    for name, member in schema.get("properties", {}).items():
        yield f"{path}.{name}"
        yield from _properties(f"{path}.{name}", member)


def of_schemas(_):
    for path in (REPOSITORY / "docs/schemas").iterdir():
        schema = json.loads(path.read_text())
        yield from _properties(f"schema {path.name} ", schema.get("items", schema))


def of_servers(cordon):
    for method, path, operation, parameters in operations():
        yield f"route {method} {path}"
        yield from (f"route {method} {path} ?{name}" for name in parameters)
        for body in operation.get("requestBody", {}).get("content", {}).values():
            yield from _properties(f"route {method} {path} body", body.get("schema", {}))
    for name, schema in specification()["components"]["schemas"].items():
        yield from _properties(f"schema {name}", schema)
    answer = cordon("mcp", input=json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}) + "\n").json()
    for tool in answer["result"]["tools"]:
        yield from _properties(f"tool {tool['name']}", tool["inputSchema"])


def interface(cordon):
    return {fact for part in (of_library, of_command, of_reports, of_schemas, of_servers) for fact in part(cordon)}


def broken(recorded, current):
    """The recorded facts that no longer hold. A report may lack a value on one host that it has on another."""
    present = {fact.rpartition(" ")[0] for fact in current if fact.startswith("json ")}
    vacant = tuple(fact.removesuffix(" null") + end for fact in current if fact.endswith(" null") for end in " .[")
    return sorted(
        fact
        for fact in set(recorded) - current
        if not fact.startswith(vacant) and not (fact.endswith(" null") and fact.removesuffix(" null") in present)
    )
