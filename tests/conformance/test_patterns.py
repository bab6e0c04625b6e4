"""Patterns in --deny and --protect hold under every provider, by name or for what they match at the start."""

import pytest


@pytest.mark.core
@pytest.mark.once
@pytest.mark.declares("protected_paths")
def test_a_patterns_matches_are_neither_read_nor_changed(box):
    secret = box.write("deep/er/.env.local", "dummy-secret")
    kept = box.write("deep/yarn.lock", "kept")
    script = "cat deep/er/.env.local deep/yarn.lock; echo changed | tee -a deep/yarn.lock deep/other >/dev/null; true"
    assert box.sh(script, flags=["--deny", "**/.env*", "--protect", "*.lock"]).ok().stdout == "kept"
    assert [path.read_text() for path in (secret, kept, box.workspace / "deep/other")] == [
        "dummy-secret",
        "kept",
        "changed\n",
    ]
    assert box.outside("sh", "-c", script).ok().stdout == "dummy-secretkept"
    assert kept.read_text() == "keptchanged\n"
