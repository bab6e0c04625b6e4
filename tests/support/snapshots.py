"""Snapshots and forks of long-lived sandboxes."""

import json
from pathlib import Path

from . import exact_trees
from .sandboxes import Sandbox

# Prints the tree at each argument as exact_tree has it. It runs in a sandbox, where modes hold for root too.
DESCRIBE = (
    Path(exact_trees.__file__).read_text().replace("os.geteuid() != 0 and ", "")
    + """
import hashlib, json, sys
print(json.dumps({
    top + "/" + path: [*entry[:2], hashlib.sha256(entry.contents or b"").hexdigest(), entry.modified_ns,
                       repr(sorted(entry.xattrs.items())), entry.first_name]
    for top in sys.argv[1:] for path, entry in exact_tree(top).items() if path and entry.mode[0] != "s"
}))"""
)


class Fork(Sandbox):
    """Destroyed with the test."""

    def __init__(self, parent, *flags, **options):
        self.cordon = parent.cordon
        self.created = parent("fork", *flags, **{"timeout": 180} | options).ok()
        self.id = self.created.stdout.strip()
        self.cordon.at_exit(self.cordon, "destroy", self.id)


def snapshot(sandbox, *flags):
    """Returns the report."""
    return sandbox("snapshot", "--json", *flags, timeout=180).json()


def restore(cordon, report, *flags, **options):
    return Sandbox(cordon, "--from", report["id"], *flags, **options)


def listed(cordon):
    return cordon("snapshots", "--json").json()


def stored(cordon):
    """The folders of the layers, and of snapshots that are not published."""
    return sorted([*cordon.state.glob("snapshots/layers/*"), *cordon.state.glob("snapshots/pending/*")])


def folder_of(cordon, report):
    return next(cordon.state.glob(f"snapshots/{report['id']}.*"))


def layers_of(cordon, report):
    """{path inside: the trees of its layers, oldest first}"""
    layers = {}
    for part in json.loads((folder_of(cordon, report) / "snapshot.json").read_text())["parts"]:
        trees = [cordon.state / "snapshots/layers" / layer["id"] / "tree" for layer in part["layers"]]
        layers.setdefault(part["path"], []).extend(trees)
    return layers


def trees_inside(sandbox, *tops):
    return sandbox.exec("python3", "-I", "-S", "-", *tops, input=DESCRIBE).json()
