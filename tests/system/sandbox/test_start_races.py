"""The guest starts while its root is being built. Delays force the orders that a loaded machine makes rare."""

import pytest


@pytest.mark.as_user
def test_the_root_is_sealed_although_the_guest_has_copied_a_file_that_was_being_written(cordon):
    # The guest leaves the shared descriptors during a slow write, and then holds its copies for a while.
    delays = ["unshare:delay_enter=900ms", "write:delay_enter=250ms:when=1..3", "setsid:delay_enter=2s:when=1"]
    cordon.wrapper = ["strace", "-f", "-qq", "-o", cordon.root / "trace", *(f"--inject={delay}" for delay in delays)]
    cordon.env |= cordon.traceable
    cordon.run("true", flags=["--provider", "native"]).ok()
