"""The Node package. Each case is a program of its own, in tests/bindings/node_cases.mts."""

import json
import signal

import pytest

from support.build import REPOSITORY, need_program, scratch_folder
from support.packages import (
    assert_a_signal_leaves_nothing,
    assert_nothing_left,
    case_names,
    compile_node_programs,
    examples,
    option_keys,
)


@pytest.fixture(scope="session")
def project(request, tmp_path_factory):
    own = tmp_path_factory.getbasetemp()
    with scratch_folder() as folder:
        yield compile_node_programs(folder, own.parent if hasattr(request.config, "workerinput") else own)


@pytest.fixture
def node(cordon, project):
    cordon.env["NODE_PATH"] = project / "node_modules"
    cordon.at_exit(cordon.destroy_all)
    return [need_program("node"), "--expose-gc"]


@pytest.mark.once
@pytest.mark.parametrize("case", case_names("node_cases.mts", r"async (case_\w+)"))
def test_case(cordon, node, project, case):
    assert cordon.outside(*node, project / "node_cases.mjs", case).ok().stderr == ""
    assert_nothing_left(cordon)


@pytest.mark.once
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=["interrupted", "killed"])
@pytest.mark.parametrize("case", case_names("node_cases.mts", r"^  (stuck_\w+)"))
def test_an_interpreter_that_ends_leaves_nothing(cordon, node, project, case, number):
    assert_a_signal_leaves_nothing(cordon, [*node, project / "node_cases.mjs", case], number)


@pytest.mark.once
def test_it_has_every_option_of_the_command_and_its_version(cordon, node):
    script = """const { ONE_SHOT, LONG_LIVED } = require("cordon/bindings/node/dist/options");
        const keys = [...ONE_SHOT.values(), ...LONG_LIVED.values()].map(({ key }) => key);
        console.log(require("cordon").version, ...keys)"""
    version, *keys = cordon.outside(*node, "-e", script).ok().stdout.split()
    assert set(keys) == option_keys(cordon)
    assert version == json.loads((REPOSITORY / "package.json").read_text())["version"]


@pytest.mark.parametrize("number", range(len(examples("node.md", "ts"))))
def test_the_guides_example_runs(cordon, node, project, number):
    cordon.outside(*node, project / f"example_{number}.mjs").ok()
    assert_nothing_left(cordon)
