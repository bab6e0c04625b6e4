"""With AI_ADDRCONFIG, glibc resolves nothing in a family that has no address but 127.0.0.1 or ::1."""

import pytest

from support.network import allow, bring_program, need_ipv6

pytestmark = [pytest.mark.declares("private_loopback"), pytest.mark.once]


@pytest.mark.parametrize("flags", [[], allow("ok.test", 80)], ids=["no-network", "allow-list"])
def test_names_resolve_in_each_family(box, flags):
    need_ipv6()
    getent = bring_program(box, "getent")
    asked = {"ahostsv4 localhost": "127.0.0.1", "ahostsv6 ::1": "::1", "ahosts ::1": "::1"}
    if flags:
        asked |= {"ahostsv4 ok.test": "127.65.0.1", "ahostsv6 localhost": "::1"}
    done = box.sh("; ".join(f"{getent} {question} | grep -m1 STREAM" for question in asked), flags=flags).ok()
    assert [line.split()[0] for line in done.stdout.splitlines()] == list(asked.values())
