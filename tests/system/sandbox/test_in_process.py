"""cordon_run_with, through tests/helpers/run_with.c."""

import base64
import hashlib
import signal
from pathlib import Path

import pytest

from support import SANITIZED, alive, wait_for
from support.receipts import classes, digest_of, verified


def call(cordon, runtime, function, argument="", *grants):
    """The helper's report, with the predicate of its verified receipt."""
    report = cordon.outside(cordon.programs / "run_with", runtime, function, argument, *grants).json()
    predicate = verified(cordon, cordon.write("envelope.json", report["receipt"]))
    assert all(predicate[name] == value for name, value in report["result"].items())
    return report | predicate


@pytest.mark.parametrize("runtime", ["forked", "passthrough"])
def test_a_function_gives_back_its_bytes_with_a_receipt(cordon, runtime):
    done = call(cordon, runtime, "echo", "hello", "receipt=receipt.json", "timeout=1m")
    assert (done["output"], done["status"], done["outcome"], done["label"]) == ("hello\0", 7, "exited", "a label")
    assert (done["provider"], done["streams"]["stdout"]) == (runtime, digest_of(b"hello\0"))
    assert done["grants"]["timeout"] == "1m" and done["energy"]["cpu"]["microjoules"] >= 0
    assert verified(cordon)["receipt_id"] == done["receipt_id"]


@pytest.mark.once
def test_passthrough_enforces_nothing_and_says_so(cordon):
    done = call(cordon, "passthrough", "doze", "50", "timeout=1ms", "energy=1uJ")
    assert (done["outcome"], done["tier"], done["caller_memory"]) == ("exited", "none", "shared")
    assert {area["status"] for area in done["enforcement"].values()} == {"disabled"}
    assert done["wall_ms"] >= 49
    assert call(cordon, "passthrough", "echo")["caller_variable"] == 2


@pytest.mark.once
def test_forked_says_that_it_has_a_copy_of_the_callers_memory(cordon):
    done = call(cordon, "forked", "echo")
    assert (done["tier"], done["caller_memory"], done["caller_variable"]) == ("basic", "copied", 1)
    assert "memory is not hidden" in done["enforcement"]["processes"]["detail"]


@pytest.mark.once
def test_a_crash_is_an_outcome_and_runs_none_of_the_callers_handlers(cordon):
    done = call(cordon, "forked", "crash", "so far")
    assert (done["outcome"], done["signal"], done["output"]) == ("signaled", signal.SIGSEGV, "so far")
    assert done["status"] == 128 + signal.SIGSEGV


@pytest.mark.once
def test_limits_are_outcomes(cordon):
    done = call(cordon, "forked", "doze", "60000", "timeout=100ms")
    assert (done["outcome"], done["status"]) == ("timeout", 124)
    done = call(cordon, "forked", "spin", "", "energy=1J")
    assert done["outcome"] == "energy_limit" and done["energy"]["cpu"]["microjoules"] >= 10**6
    done = call(cordon, "forked", "flood", "", "max_output=100K")
    assert (done["outcome"], done["streams"]["stdout"]) == ("output_limit", digest_of(bytes(100 << 10)))


@pytest.mark.parametrize("what", ["fork", "signal", "descriptor", "internet", "unix", "memory"])
def test_forked_is_kept_to_itself(cordon, what):
    assert call(cordon, "passthrough", "attempt", what)["output"] == "ok"
    assert call(cordon, "forked", "attempt", what)["output"] not in ("ok", "")


def test_forked_opens_only_what_is_granted(cordon):
    for function, path in [("make", "file"), ("read", cordon.state / "receipt-key.pem"), ("read", "/dev/full")]:
        assert call(cordon, "forked", function, path)["output"] == "Permission denied"
        assert call(cordon, "passthrough", function, path)["output"] == "ok"
    done = call(cordon, "forked", "hold", "/dev/full", "device=/dev/full", "device=/dev/zero")
    assert (done["output"], classes(done["devices"]["seen_in_use"])) == ("ok", {"cpu": [], "other": ["/dev/full"]})


@pytest.mark.once
@pytest.mark.skipif(SANITIZED, reason="the sanitizer's allocator is not safe across a fork with threads")
def test_the_key_is_not_in_a_childs_memory_though_other_threads_use_it(cordon):
    def found(secret):
        inverted = bytes(byte ^ 0xFF for byte in secret).hex()
        return call(cordon, "forked", "search", inverted, "signers=2")["status"]

    cordon("key").ok()
    line = (cordon.state / "receipt-key.pem").read_bytes().splitlines()[1]
    seed = base64.b64decode(line)[-32:]
    assert found(str(cordon.state).encode()[-32:]) == 1
    assert [found(secret) for secret in (seed[:16], line[-16:], hashlib.sha512(seed).digest()[32:48])] == [0, 0, 0]


@pytest.mark.once
@pytest.mark.parametrize("habit", ["sigchld=ignore", "stdio=closed"])
def test_a_callers_habits_do_not_matter(cordon, habit):
    done = call(cordon, "forked", "echo", "hello", habit)
    assert (done["output"], done["status"]) == ("hello\0", 7)
    done = call(cordon, "forked", "print", "note", habit)
    assert (done["output"], done["printed"], done["streams"]["stderr"]) == ("", "note", digest_of(b"note"))


@pytest.mark.once
def test_the_child_ends_with_its_caller(cordon):
    def confined_child():
        children = Path(f"/proc/{caller.pid}/task/{caller.pid}/children").read_text().split()
        return next((int(pid) for pid in children if "NoNewPrivs:\t1" in Path(f"/proc/{pid}/status").read_text()), None)

    caller = cordon.popen(cordon.programs / "run_with", "forked", "doze", "60000")
    child = wait_for(confined_child)
    caller.kill()
    wait_for(lambda: not alive(child))


@pytest.mark.once
@pytest.mark.parametrize("fault", ["no-landlock", "no-seccomp"])
def test_forked_is_refused_where_it_cannot_be_confined(cordon, fault):
    cordon.wrapper = [cordon.programs / "degrade", fault, "--"]
    done = call(cordon, "forked", "echo", "ran")
    assert (done["outcome"], done["status"], done["output"]) == ("refused", 125, "")


@pytest.mark.once
def test_grants_that_cannot_be_kept_are_refused(cordon):
    for grants in (["device=/dev/missing"], ["device=/dev/full", "energy=1J"]):
        done = call(cordon, "forked", "echo", "ran", *grants)
        assert (done["outcome"], done["output"]) == ("refused", "")
    for arguments, message in [
        (["forked", "echo", "", "memory=1G"], "cannot be granted to a function"),
        (["forked", "echo", "", "energy=lots"], "lots"),
        (["threaded", "echo", ""], "not a runtime"),
    ]:
        assert message in cordon.outside(cordon.programs / "run_with", *arguments).expect(99).stderr


@pytest.mark.once
@pytest.mark.parametrize(
    ("config", "allowed"), [("mode: standard", ["forked"]), ("mode: strict", []), ("min_tier: process", [])]
)
def test_the_deployment_config_binds_functions_too(cordon, config, allowed):
    cordon.config(f"{config}\n")
    outcomes = {runtime: call(cordon, runtime, "echo")["outcome"] for runtime in ("forked", "passthrough")}
    assert outcomes == {runtime: "exited" if runtime in allowed else "refused" for runtime in outcomes}


@pytest.mark.once
def test_the_cascade_example_stops_at_the_first_stage_that_answers(cordon):
    def run(number):
        answer = cordon.outside(cordon.programs / "cascade", number).ok().stdout.strip()
        receipts = [verified(cordon, path) for path in cordon.workspace.glob("*.receipt.json")]
        return answer, {receipt["label"]: receipt["outcome"] for receipt in receipts}

    assert run(10) == ("not prime", {"last-bit": "exited"})
    assert run(2**56 - 5) == (
        "prime",
        {"last-bit": "exited", "quick-division": "energy_limit", "long-division": "exited"},
    )
