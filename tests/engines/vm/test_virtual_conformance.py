"""In a file of its own, so that it has a worker to itself, and with two of its own for when the other has finished."""

import os

from support import run_conformance
from support.virtual import busybox_provider


def test_the_conformance_suite_passes(programs):
    """The whole suite boots over 200 machines. CORDON_TEST_VM_CONFORMANCE=core runs only its core."""
    chosen = ["-m", "core"] if os.environ.get("CORDON_TEST_VM_CONFORMANCE") == "core" else []
    with busybox_provider(programs) as qemu:
        print(run_conformance(qemu, "-n", "2", *chosen, users="user", time_scale=6))
