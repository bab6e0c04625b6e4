"""A Node tool on PATH loads its packages, and the project around them stays hidden."""

import pytest

from support.build import SYSTEM_PATH, need_program

pytestmark = pytest.mark.once
TOOL = '#!/usr/bin/env node\nconsole.log(require("../lib/main"), require("../package.json").name)\n'


def install(cordon, package, dependency, manifest='{"name": "tool"}'):
    cordon.write(package / "package.json", manifest)
    cordon.write(package / "lib/main.js", 'module.exports = require("dependency")')
    cordon.write(dependency / "index.js", 'module.exports = "loaded"')
    return cordon.write(package / "bin/tool.js", TOOL, 0o755)


def npm_project(cordon, other):
    install(cordon, other / "node_modules/tool", other / "node_modules/dependency")
    return cordon.symlink(other / "node_modules/.bin/tool", "../tool/bin/tool.js")


def pnpm_project(cordon, other):
    store = other / "node_modules/.pnpm"
    install(cordon, store / "tool@1/node_modules/tool", store / "dependency@1/node_modules/dependency")
    cordon.symlink(store / "tool@1/node_modules/dependency", "../../dependency@1/node_modules/dependency")
    cordon.symlink(other / "node_modules/tool", ".pnpm/tool@1/node_modules/tool")
    shim = '#!/bin/sh\nexec node "$(dirname "$0")/../tool/bin/tool.js"\n'
    return cordon.write(other / "node_modules/.bin/tool", shim, 0o755)


def hoisted(cordon, other):
    install(cordon, other / "packages/a/node_modules/tool", other / "node_modules/dependency")
    return cordon.symlink(other / "packages/a/node_modules/.bin/tool", "../tool/bin/tool.js")


def link_from_own_bin(cordon, other):
    return cordon.symlink(cordon.home / ".local/bin/tool", npm_project(cordon, other))


def home_as_prefix(cordon, _):
    modules = cordon.home / "lib/node_modules"
    install(cordon, modules / "tool", modules / "tool/node_modules/dependency")
    return cordon.symlink(cordon.home / "bin/tool", "../lib/node_modules/tool/bin/tool.js")


def npm_link(cordon, other):
    install(cordon, other, other / "node_modules/dependency", '{"name": "tool", "files": ["./lib/**/*.js", "*", "."]}')
    cordon.symlink(cordon.home / ".npm-global/lib/node_modules/tool", other)
    return cordon.symlink(cordon.home / ".npm-global/bin/tool", "../lib/node_modules/tool/bin/tool.js")


@pytest.mark.parametrize("provider", ["native", "landlock"])
@pytest.mark.parametrize("layout", [npm_project, pnpm_project, hoisted, link_from_own_bin, home_as_prefix, npm_link])
def test_a_tool_loads_its_packages_and_sees_no_more(cordon, layout, provider):
    need_program("node")
    other = cordon.home / "other"
    names = [".env", ".npmrc", ".git/config", "src/app.js", "node_modules/.cache/bundle.js"]
    secrets = [cordon.write(other / name, "dummy-secret") for name in names]
    cordon.env["PATH"] = f"{layout(cordon, other).parent}:{SYSTEM_PATH}"
    done = cordon.sh('tool && ! cat "$@" && ! echo >>"$(command -v tool)"', *secrets, flags=["--provider", provider])
    assert done.ok().stdout == cordon.outside("tool").ok().stdout == "loaded tool\n"
