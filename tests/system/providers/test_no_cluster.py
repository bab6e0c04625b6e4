"""The kubernetes provider's settings, and what it says with no cluster. The rest is in tests/engines."""

import pytest

pytestmark = pytest.mark.once

POD = ["--provider", "kubernetes", "--image", "example.test/none"]


@pytest.fixture
def calls(cordon):
    """Where a kubectl that knows of no cluster notes its arguments."""
    log = cordon.write("../calls")
    cordon.write("../tools/kubectl", f'#!/bin/sh\necho "$*" >>{log}\necho "error: no context" >&2\nexit 1\n', 0o755)
    cordon.env["PATH"] = f"{cordon.root}/tools:{cordon.env['PATH']}"
    return log


def test_kubectl_is_never_run_unless_the_config_asks_for_a_cluster(cordon, calls):
    assert "guest_image" in cordon.doctor("kubernetes")["reason"]
    assert "guest_image" in cordon.run("true", flags=POD).expect(125).stderr
    assert calls.read_text() == ""


def test_no_cluster_is_tried_unless_a_kubeconfig_names_one(cordon, calls):
    cordon.config(b"\xef\xbb\xbfkubernetes:\r\n  guest_image: example.test/guest:1\r\n  namespace: Sandboxes\r\n")
    assert "no kubeconfig names a cluster" in cordon.doctor("kubernetes")["reason"]
    assert "no kubeconfig names a cluster" in cordon.run("true", flags=POD).expect(125).stderr
    assert {" ".join(line.split()[:2]) for line in calls.read_text().splitlines()} == {"config view"}


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("namespace: a/b", "not a Kubernetes name"),
        ("runtime_class: --flag", "not a Kubernetes name"),
        ("name_space: a", "namespace"),
        ("start_timeout: 2h", "1s to 1h"),
        ("run_as_user: 0", "run_as_user"),
        ("guest_image: ''", "guest_image"),
    ],
)
def test_a_bad_setting_is_named_with_its_line(cordon, setting, cause):
    cordon.config(f"kubernetes:\n  {setting}\n")
    complaint = cordon.run("true").expect(125).stderr
    assert "config.yaml:2" in complaint and cause in complaint


def test_a_later_config_cannot_change_the_runtime_class(cordon):
    cordon.config("kubernetes: {runtime_class: gvisor}\n")
    later = cordon.write("../later.yaml", "kubernetes: {runtime_class: plain}\n")
    (warning,) = cordon("doctor", "--json", env={"CORDON_CONFIG": later}).json()["host"]["warnings"]
    assert "ignored" in warning and "gvisor" in warning
