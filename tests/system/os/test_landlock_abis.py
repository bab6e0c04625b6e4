"""Every Landlock ABI from 1 up, through a helper that answers the kernel's version query."""

import ctypes
import subprocess

import pytest

from support.build import BUILD

# The first of each run of ABIs that Cordon treats alike.
ABIS = (1, 2, 3, 5, 6, 9)


def kernel_abi():
    return max(0, ctypes.CDLL(None).syscall(444, None, 0, 1))


@pytest.mark.parametrize("abi", (0, *ABIS))
def test_rules_hold_as_far_as_the_abi_goes(abi):
    if abi > kernel_abi():
        pytest.skip(f"this kernel has only Landlock ABI {kernel_abi()}")
    argv = [BUILD / "tests/landlock_abi", str(abi), BUILD / "tests/test_landlock"]
    done = subprocess.run(argv, capture_output=True, text=True, timeout=120, check=False)
    assert f"Landlock ABI {abi}\n" in done.stdout
    assert done.returncode == 0, done.stdout + done.stderr
