"""Signed receipts, from `cordon run` to `cordon verify`."""

import base64
import hashlib
import json
import os
import random
import re
import signal
import subprocess

import pytest

from support import REPOSITORY, need_program, read_line
from support.receipts import digest_of, statement_of, verified
from support.sandboxes import Sandbox

RECEIPT = ["--receipt", "receipt.json"]


@pytest.fixture
def receipt(cordon):
    cordon.sh("printf out; printf err >&2", flags=RECEIPT).ok()
    return cordon.workspace / "receipt.json"


def test_a_receipt_records_what_ran_and_what_was_enforced(cordon):
    script = "cat; printf err >&2; exit 3"
    done = cordon.sh(script, b"\xff", input=b"in\0put", flags=[*RECEIPT, "--label", "nightly"]).expect(3)
    predicate = verified(cordon)
    assert predicate["label"] == "nightly"
    assert predicate["command"] == ["sh", "-c", script, "sh", "\ufffdxFF"]
    assert predicate["command_sha256"] == hashlib.sha256(b"sh\0-c\0%s\0sh\0\xff\0" % script.encode()).hexdigest()
    assert predicate["started_at"] <= predicate["finished_at"]
    assert (predicate["outcome"], predicate["exit_code"], predicate["tier"]) == ("exited", 3, "process")
    for field in ("receipt_id", "mode", "provider", "enforcement", "denials", "wall_ms", "energy"):
        assert predicate[field] == done.result[field]
    assert predicate["enforcement"]["network"]["status"] == "active"
    assert predicate["grants"]["workspace"] == str(cordon.workspace)
    assert predicate["devices"] == dict.fromkeys(("granted", "seen_in_use"), [{"class": "cpu", "nodes": []}])
    streams = {"stdin": digest_of(b"in\0put"), "stdout": digest_of(b"in\0put"), "stderr": digest_of(b"err")}
    assert predicate["streams"] == streams
    subjects = statement_of((cordon.workspace / "receipt.json").read_bytes())["subject"]
    assert subjects == [{"name": name, "digest": {"sha256": streams[name]["sha256"]}} for name in ("stdout", "stderr")]


def test_a_run_without_a_receipt_makes_no_key_and_measures_nothing(cordon):
    assert not {"receipt_id", "streams", "energy"} & set(cordon.run("true").ok().result)
    assert not (cordon.state / "receipt-key.pem").exists()


@pytest.mark.once
def test_large_binary_streams_are_hashed_and_arrive_unchanged(cordon):
    data = random.Random(1).randbytes(8 << 20)
    with cordon.write("in", data).open("rb") as source:
        assert cordon.run("cat", stdin=source, flags=RECEIPT).ok().output == data
    streams = verified(cordon)["streams"]
    assert streams["stdin"] == streams["stdout"] == digest_of(data)


@pytest.mark.once
def test_output_beyond_its_limit_is_not_in_the_digest(cordon):
    done = cordon.run("head", "-c", "1000000", "/dev/zero", flags=[*RECEIPT, "--max-output", "1K"])
    predicate = verified(cordon)
    assert (predicate["outcome"], predicate["streams"]["stdout"]) == ("output_limit", digest_of(done.output))


@pytest.mark.once
def test_output_sent_to_one_file_can_be_checked_against_it(cordon):
    with cordon.write("log").open("wb") as log:
        cordon.sh("echo 1; echo 2 >&2; echo 3", stdout=log, stderr=subprocess.STDOUT, flags=RECEIPT).ok()
    assert (cordon.workspace / "log").read_text() == "1\n2\n3\n"
    cordon("verify", "receipt.json", "--stdout", "log").ok()
    assert "only as a part of stdout" in cordon("verify", "receipt.json", "--stderr", "log").expect(1).stderr


@pytest.mark.once
def test_a_terminal_is_hashed_as_it_was_shown(cordon):
    terminal = cordon.terminal(*cordon.run_argv("sh", "-c", "test -t 1 && echo shown", flags=RECEIPT))
    assert terminal.process.wait(60) == 0
    streams = verified(cordon)["streams"]
    assert (streams["stdout"], streams["terminal_output"]) == ({"part_of": "terminal_output"}, digest_of(b"shown\r\n"))


@pytest.mark.once
def test_the_policy_hash_can_be_recomputed_and_follows_the_walls_alone(cordon):
    def policy_hash(*flags):
        cordon.run("true", flags=[*RECEIPT, *flags]).ok()
        predicate = verified(cordon)
        text = json.dumps(predicate["grants"], sort_keys=True, separators=(",", ":"), ensure_ascii=False)
        assert predicate["policy_sha256"] == hashlib.sha256(text.encode()).hexdigest()
        return predicate["policy_sha256"]

    assert policy_hash() == policy_hash("--label", "other") != policy_hash("--read", cordon.mkdir("../caf\xe9"))


@pytest.mark.once
@pytest.mark.parametrize("flags", [[], ["--read", "/missing"], ["--env", "BAD NAME=dummy-secret"]])
def test_values_of_variables_never_appear(cordon, flags):
    cordon.run("true", flags=[*RECEIPT, "--env", "A=dummy-secret", "--env", "B", *flags], env={"B": "dummy-secret"})
    assert "dummy-secret" not in json.dumps(verified(cordon))


def test_a_timeout_gets_a_receipt(cordon):
    done = cordon.sh("echo so far; sleep 60", flags=[*RECEIPT, "--timeout", "300ms"]).expect(124)
    predicate = verified(cordon)
    assert (predicate["outcome"], predicate["streams"]["stdout"]) == ("timeout", digest_of(done.output))


@pytest.mark.once
@pytest.mark.parametrize(
    "flags",
    [["--mode", "strict", "--net", "full"], ["--device", "/dev/missing"], ["--memory", "lots"], ["--policy", "none"]],
)
def test_a_refusal_gets_a_receipt(cordon, flags):
    done = cordon.run("touch", "ran", flags=[*flags, *RECEIPT]).expect(125)
    predicate = verified(cordon)
    assert (predicate["outcome"], predicate["command"]) == ("refused", ["touch", "ran"])
    assert predicate["error"] == done.result["error"]
    assert predicate["provider"] is None and not (cordon.workspace / "ran").exists()


def test_a_staged_change_is_a_subject(cordon):
    stage = cordon.sh("echo new >file", flags=[*RECEIPT, "--stage"]).ok().result["stage"]
    digest = {"sha256": cordon("diff", stage, "--json").json()["sha256"]}
    assert verified(cordon)["staged_change"] == {"id": stage, "error": None} | digest
    subjects = statement_of((cordon.workspace / "receipt.json").read_bytes())["subject"]
    assert {"name": "staged_change", "digest": digest} in subjects


@pytest.mark.once
def test_denials_are_in_the_receipt(cordon):
    cordon.sh("echo x >later", flags=[*RECEIPT, "--protect", "later"])
    assert [(denial["kind"], denial["target"]) for denial in verified(cordon)["denials"]] == [
        ("path", str(cordon.workspace / "later"))
    ]


@pytest.mark.once
@pytest.mark.parametrize("path", ["missing/receipt.json", ".git"])
def test_nothing_runs_if_the_receipt_could_not_be_written(cordon, path):
    assert path in cordon.run("touch", "ran", flags=["--receipt", path]).expect(125).stderr
    assert not (cordon.workspace / "ran").exists()


@pytest.mark.once
def test_a_receipt_that_cannot_be_written_fails_the_run(cordon):
    done = cordon.run("mkdir", "receipt.json", flags=RECEIPT).expect(125)
    assert done.result["exit_code"] == 0 and done.result["receipt_error"] in done.stderr


@pytest.mark.parametrize("flag", ["--receipt", "--result"])
@pytest.mark.parametrize("earlier", [False, True])
@pytest.mark.parametrize("plant", ['ln -s "$1/report" out/report', 'mv out moved; ln -s "$1" out', "mkfifo out/report"])
def test_what_a_command_plants_cannot_redirect_a_report(cordon, flag, earlier, plant):
    victim = cordon.write("../elsewhere/report", "untouched")
    cordon.mkdir("out")
    if earlier:
        cordon.sh(plant, victim.parent).ok()
    done = cordon("run", flag, "out/report", "--", "sh", "-c", "" if earlier else plant, "sh", victim.parent)
    assert victim.read_text() == "untouched" and os.listdir(victim.parent) == ["report"]
    # Success must mean that the path holds the real report.
    assert done.returncode == 125 or json.loads((cordon.workspace / "out/report").read_text())


@pytest.mark.parametrize("flag", ["--receipt", "--result"])
def test_a_report_may_go_to_a_pipe_a_remade_folder_or_through_the_users_own_link(cordon, flag):
    assert cordon("run", flag, "/dev/stdout", "--", "true").json()
    assert cordon("run", flag, "/dev/fd/1", "--", "true").json()
    link = cordon.symlink(cordon.home / "reports", cordon.mkdir("out"))
    cordon("run", flag, link / "report", "--", "sh", "-c", "rmdir out && mkdir out").ok()
    assert json.loads((cordon.workspace / "out/report").read_text())


def test_the_library_gives_a_receipt_without_a_file(cordon):
    def predicate(mode):
        return cordon.outside(cordon.programs / "sign_run", mode, "cat").json()["predicate"]

    ran = predicate("standard")
    assert (ran["label"], ran["streams"]["stdout"]) == ("from the policy", digest_of(b"input"))
    cordon.config("mode: strict\n")
    refused = predicate("disabled")
    assert (refused["outcome"], refused["policy_asked"]["mode"], refused["grants"]) == ("refused", "disabled", None)
    assert os.listdir(cordon.workspace) == [".git"]


# Long-lived sandboxes


@pytest.mark.needs_cgroups
def test_each_exec_gets_its_own_receipt(cordon):
    sandbox = Sandbox(cordon, "--memory", "1G")
    for word in ("one", "two"):
        sandbox.exec("cat", input=word, flags=[*RECEIPT, "--label", word, "--env", "A=dummy-secret"]).ok()
        predicate = verified(cordon)
        assert (predicate["label"], predicate["streams"]["stdout"]) == (word, digest_of(word.encode()))
        assert (predicate["grants"]["memory"], predicate["command_env"]) == ("1G", ["A"])
        assert "dummy-secret" not in json.dumps(predicate)
    sandbox.exec("sleep", "60", flags=[*RECEIPT, "--timeout", "100ms"]).expect(124)
    assert verified(cordon)["outcome"] == "timeout"
    sandbox("exec", "--detach", *RECEIPT, "--", "true").expect(125)
    cordon("exec", "missing", *RECEIPT, "--", "true").expect(125)
    assert verified(cordon)["outcome"] == "refused"


@pytest.mark.once
def test_a_command_whose_keeper_died_is_not_called_refused(cordon):
    sandbox = Sandbox(cordon)
    process = sandbox.start_sh("echo ready; sleep 60", flags=RECEIPT)
    read_line(process.stdout)
    os.kill(sandbox.record()["keeper_pid"], signal.SIGKILL)
    assert process.wait(60) == 125
    predicate = verified(cordon)
    assert (predicate["outcome"], predicate["streams"]) == ("failed", None)


# The key


def test_the_key_is_made_once_and_is_the_owners_alone(cordon):
    racing = [cordon.start("key") for _ in range(8)]
    keys = {process.communicate()[0] for process in racing}
    assert keys == {cordon("key").ok().output}
    assert os.listdir(cordon.state) == ["receipt-key.pem"]
    assert (cordon.state / "receipt-key.pem").stat().st_mode & 0o777 == 0o600
    derived = cordon.outside(need_program("openssl"), "pkey", "-in", cordon.state / "receipt-key.pem", "-pubout")
    assert keys == {derived.ok().output}


@pytest.mark.parametrize("tier", ["process", "basic"])
def test_no_sandbox_sees_the_key(cordon, tier):
    cordon("key").ok()
    key = cordon.state / "receipt-key.pem"
    assert "PRIVATE" in cordon.outside("cat", key).ok().stdout
    for grant in ([], ["--read", cordon.root], ["--read", key], ["--mount", f"{cordon.root}:/mnt"]):
        done = cordon.run("cat", key, "/mnt/state/receipt-key.pem", flags=["--tier", tier, *RECEIPT, *grant])
        assert done.returncode != 0 and done.output == b""


def test_a_key_made_while_a_sandbox_runs_is_hidden_from_it(cordon):
    key = cordon.state / "receipt-key.pem"
    process = cordon.start_sh('echo ready; read go; cat "$1"', key, flags=["--read", cordon.root])
    read_line(process.stdout)
    cordon("key").ok()
    assert key.exists() and process.communicate(b"\n")[0] == b""


@pytest.mark.once
def test_nothing_runs_with_a_key_that_others_can_read(cordon):
    cordon("key").ok()
    (cordon.state / "receipt-key.pem").chmod(0o644)
    assert "open to other users" in cordon.run("touch", "ran", flags=RECEIPT).expect(125).stderr
    assert not (cordon.workspace / "ran").exists()


# Verifying


@pytest.mark.once
def test_openssl_alone_verifies_a_receipt_as_the_docs_say(cordon, receipt):
    need_program("openssl")
    (recipe,) = [
        block
        for block in re.findall(r"```sh\n(.*?)```", (REPOSITORY / "docs/reference/results.md").read_text(), re.DOTALL)
        if "openssl pkeyutl" in block
    ]
    cordon.write("signer.pem", cordon("key").ok().output)
    assert "Signature Verified Successfully" in cordon.outside("sh", "-ec", recipe).ok().stdout
    assert json.loads((cordon.workspace / "statement.json").read_text())["predicate"] == verified(cordon)
    receipt.write_text(changed(receipt, "payload"))
    assert cordon.outside("sh", "-ec", recipe).returncode != 0


def changed(receipt, part):
    envelope = json.loads(receipt.read_text())
    holder = envelope if part == "payload" else envelope["signatures"][0]
    data = bytearray(base64.b64decode(holder[part]))
    data[40] ^= 1
    holder[part] = base64.b64encode(data).decode()
    return json.dumps(envelope, separators=(",", ":"))


@pytest.mark.once
def test_each_fault_has_its_own_message(cordon, receipt):
    stranger = {"CORDON_STATE_DIR": cordon.root / "stranger"}
    cordon.write("stranger.pem", cordon("key", env=stranger).ok().output)
    for text, flags, message in [
        (changed(receipt, "payload"), [], "the payload was changed"),
        (changed(receipt, "sig"), [], "the signature is not valid"),
        (receipt.read_text(), ["--key", "stranger.pem"], "wrong key"),
        (receipt.read_text()[:500], [], "cut short"),
        ("", [], "cut short"),
        (receipt.read_text(), ["--key", cordon.write("empty.pem")], "trusted key cannot be used"),
    ]:
        done = cordon("verify", cordon.write("faulty.json", text), *flags).expect(1)
        assert message in done.stderr and done.stdout == ""


@pytest.mark.once
def test_a_key_that_the_receipt_carries_is_not_trusted(cordon, receipt):
    stranger = {"CORDON_STATE_DIR": cordon.root / "stranger"}
    cordon.run("true", flags=RECEIPT, env=stranger).ok()
    envelope = json.loads(receipt.read_text())
    envelope["signatures"][0] |= {"keyid": cordon("key", "--json").json()["key_id"]}
    envelope["signatures"][0] |= {"publicKey": cordon("key", env=stranger).ok().stdout}
    cordon("verify", cordon.write("forged.json", json.dumps(envelope))).expect(1)


@pytest.mark.once
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_auditor_needs_only_the_public_key_however_it_was_saved(cordon, receipt, encoding):
    auditor = {"CORDON_STATE_DIR": cordon.root / "auditor"}
    cordon.write("signer.pem", cordon("key").ok().stdout.replace("\n", "\r\n").encode(encoding))
    cordon.write("copy.json", json.dumps(json.loads(receipt.read_text()), indent=2).encode(encoding))
    assert "exited" in cordon("verify", "copy.json", "--key", "signer.pem", env=auditor).ok().stdout
    assert "no trusted key" in cordon("verify", "copy.json", env=auditor).expect(125).stderr
    assert not (cordon.root / "auditor").exists()


@pytest.mark.once
def test_files_are_checked_against_a_receipt(cordon, receipt):
    out, err = cordon.write("out", "out"), cordon.write("err", "err")
    cordon("verify", receipt, "--stdout", out, "--stderr", "-", "--stdin", "/dev/null", input="err").ok()
    assert "is not the receipt's stdout" in cordon("verify", receipt, "--stdout", err).expect(1).stderr
    cordon("verify", receipt, "--stdout", err, "--stdout", out).expect(1)
    cordon("verify", receipt, "--stdout", "missing").expect(125)


@pytest.mark.once
def test_a_label_cannot_drive_the_auditors_terminal(cordon):
    cordon.run("true", "\x1b[2J\n", flags=[*RECEIPT, "--label", "\x9b2J"])
    assert not re.search("[\x1b\x9b]", cordon("verify", "receipt.json").ok().stdout)
