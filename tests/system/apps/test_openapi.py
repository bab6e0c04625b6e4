"""schemathesis holds the server to docs/openapi.yaml. test_server.py checks that the two have the same routes."""

import os
import subprocess

import pytest

from support.api import Server, operations
from support.build import REPOSITORY, SYSTEM_PATH
from support.e2b import python_with
from support.network import own_network
from support.waiting import seconds

EXAMPLES, SEED = os.environ.get("CORDON_TEST_API_EXAMPLES", "10"), os.environ.get("CORDON_TEST_API_SEED", "1")
# Any request may find that its sandbox has ended. A sound one can also be wrong in a way that no schema can say: an
# option, a signature, or a path that is a folder.
SETTINGS = """
[checks.positive_data_acceptance]
expected-statuses = ["2xx", "403", "404", "409", "410", "429"]

[checks.negative_data_rejection]
expected-statuses = ["400", "401", "403", "404", "405", "409", "410", "415", "429"]

[[operations]]
include-operation-id-regex = "createSandbox|forkSandbox|verifyReceipt|File$|Folder$|commitChanges"
checks.positive_data_acceptance.expected-statuses = ["2xx", "400", "403", "404", "409", "410", "429"]

# Only a sandbox with a staged workspace has changes.
[[operations]]
include-path-regex = "/changes"
phases.stateful.enabled = false
"""


@pytest.mark.once
def test_schemathesis_finds_no_fault(cordon):
    python = python_with("schemathesis==4.32.*")
    folder = cordon.mkdir(cordon.root / "schemathesis")
    (folder / "schemathesis.toml").write_text(SETTINGS)
    profile = f"id: project\nversion: 1\nworkspace: {cordon.mkdir(cordon.root / 'staged')}\n"
    cordon.write(cordon.home / ".config/cordon/profiles/project.yaml", profile)
    with own_network():
        server = Server(cordon, "--capacity", "200")
        token = server.token("operator", "--actor", "adm")
        variables = {"PATH": SYSTEM_PATH, "HOME": str(folder), "API_URL": server.url, "API_TOKEN": token,
                     "SUCCESSES": str(folder / "successes"), "PYTHONDONTWRITEBYTECODE": "1",
                     "SCHEMATHESIS_HOOKS": str(REPOSITORY / "tests/clients/schemathesis_hooks.py")}  # fmt: skip
        argv = [python, "-m", "schemathesis.cli", "run", REPOSITORY / "docs/openapi.yaml", "--url", server.url,
                "--header", f"Authorization: Bearer {token}", "--checks", "all", "--seed", SEED,
                "--max-examples", EXAMPLES,
                "--generation-allow-x00", "false", "--generation-database", "none", "--no-shrink",
                "--suppress-health-check", "all", "--request-timeout", str(seconds(30))]  # fmt: skip
        done = subprocess.run(argv, env=variables, cwd=folder, capture_output=True, text=True, timeout=seconds(900))
    assert done.returncode == 0, done.stdout[-12000:] + done.stderr[-4000:]
    succeeded = set((folder / "successes").read_text().split())
    assert succeeded == {operation["operationId"] for _, _, operation, _ in operations()}
