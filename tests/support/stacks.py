"""Compose stacks on the tests' own Docker."""

import json
import os
from urllib.parse import quote

from .engines import IMAGE
from .providers import Provider

IDLE = {"image": IMAGE, "command": "sleep 3600"}
# A service whose root writes into the workspace.
WRITES_AS_ROOT = {"volumes": [".:/src"], "command": "sh -c 'mkdir /src/cache; echo kept >/src/cache/file; sleep 3600'"}
AWAIT_ROOTS_FILE = "until [ -s cache/file ]; do sleep 0.1; done"


def provider(engine, file="."):
    """CORDON_TEST_DOCKER_CONFIG names a folder whose cli-plugins/docker-compose is to be tested."""
    plugin = {"DOCKER_CONFIG": folder} if (folder := os.environ.get("CORDON_TEST_DOCKER_CONFIG")) else {}
    return Provider("compose", ["--compose", str(file)], engine.env | plugin, host_tools=False)


def write_stack(cordon, path="compose.yaml", top=None, **services):
    """Each service is IDLE but for the keys given. JSON is YAML."""
    stack = {"services": {name: IDLE | keys for name, keys in services.items()}} | (top or {})
    return cordon.write(path, json.dumps(stack, indent=1))


def stack_parts(engine):
    """Every container and volume of the engine, and the networks and images that a stack made."""
    labelled = quote(json.dumps({"label": ["cordon.stack"]}))
    return [
        *(container["Names"][0] for container in engine.containers()),
        *(volume["Name"] for volume in engine.api("GET", "/volumes")["Volumes"] or ()),
        *(network["Name"] for network in engine.api("GET", f"/networks?filters={labelled}")),
        *(image["Id"] for image in engine.api("GET", f"/images/json?filters={labelled}")),
    ]


def inspect_service(engine, name):
    [found] = [each for each in engine.containers() if each["Names"][0].endswith(f"-{name}")]
    return engine.api("GET", f"/containers/{found['Id']}/json")
