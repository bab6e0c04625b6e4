"""The caller's settings that steer a build come in, with the harmless files that they name."""

import shutil

import pytest

from support.build import need_program

pytestmark = pytest.mark.once


def variables(done):
    return dict(line.split("=", 1) for line in done.ok().stdout.splitlines())


def test_build_variables_pass_and_no_others(cordon):
    known = {"CC": "ccache cc", "CFLAGS": "-O1 -I/usr/include -DA=1", "CI": "true", "NODE_ENV": "production",
             "PYTHONPATH": f"src:{cordon.workspace}", "MAKEFLAGS": "-j2", "CARGO_TARGET_DIR": "out"}  # fmt: skip
    others = {"CI_JOB_TOKEN": "x", "CCC": "x", "LD_PRELOAD": "", "DESTDIR": cordon.home / "hidden"}
    done = cordon.run("env", env=known | others)
    assert variables(done).items() >= known.items() and not variables(done).keys() & others and done.stderr == ""
    assert not variables(cordon.run("env", flags=["--empty-workspace"], env=known)).keys() & known


def test_a_secret_in_a_build_variable_keeps_it_out_until_it_is_asked_for(cordon):
    env = {"CFLAGS": "-DAPI_TOKEN=dummy-secret"}
    done = cordon.run("env", env=env).ok()
    assert "dummy-secret" not in done.stdout + done.stderr and "--env CFLAGS" in done.stderr
    done = cordon.run("env", flags=["--env", "CFLAGS"], env=env)
    assert variables(done).items() >= env.items() and done.stderr == ""


@pytest.mark.parametrize("place", ["project/lib2", "home/opt/lib"])
def test_the_same_library_is_loaded(cordon, place):
    cordon.write("main.c", "int which(void); int main(void) { return which(); }")
    folder = cordon.mkdir(cordon.root / place)
    build = """echo 'int which(void) { return N; }' >which.c && cc -shared -DN=1 which.c -o libwhich.so &&
               cc -shared -DN=2 which.c -o "$0/libwhich.so" && cc main.c -L. -lwhich -Wl,-rpath,. -o main"""
    cordon.outside("sh", "-c", build, folder).ok()
    cordon.run("./main").expect(1)
    cordon.run("./main", env={"LD_LIBRARY_PATH": folder}).expect(2)


def test_a_compiler_off_the_path_is_found(cordon):
    data = cordon.write(cordon.home / "sdk/lib/data", "mine\n")
    compiler = cordon.write(cordon.home / "sdk/bin/cc", f"#!/bin/sh\ncat {data}\n", 0o755)
    assert cordon.sh("$CC", env={"CC": f"{compiler} -m64"}).ok().stdout == "mine\n"


@pytest.mark.parametrize("place", ["other", "libsecret"])
def test_a_search_path_does_not_open_another_project(cordon, place):
    secret = cordon.write(cordon.home / place / ".env", "dummy-secret")
    done = cordon.run("cat", secret, env={"PYTHONPATH": secret.parent}).expect(1)
    assert f"PYTHONPATH names '{secret.parent}', which is hidden; --read" in done.stderr
    assert cordon.run("true", flags=["--read", secret.parent], env={"PYTHONPATH": secret.parent}).ok().stderr == ""


def test_options_that_would_stop_a_runtime_wait_for_their_file(cordon):
    hook = cordon.write(cordon.home / ".editor/hook.js")
    env = {"NODE_OPTIONS": f'--require "{hook}"'}
    done = cordon.run("env", env=env)
    assert "NODE_OPTIONS" not in variables(done) and "--read" in done.stderr
    assert "NODE_OPTIONS" in variables(cordon.run("env", flags=["--read", hook], env=env))


@pytest.mark.parametrize("provider", ["native", "landlock"])
@pytest.mark.parametrize("variable", [None, "TERMINFO", "TERMINFO_DIRS"])
def test_the_terminals_own_entry_is_found_and_nothing_beside_it(cordon, variable, provider):
    folder = cordon.mkdir(cordon.home / ("kitty" if variable else ".terminfo"))
    cordon.outside(need_program("tic"), "-o", folder, cordon.write("own.ti", "own|its own,\n\tcolors#77,\n")).ok()
    secret = cordon.write(folder / "notes", "dummy-secret")
    env = {"TERM": "own"} | ({variable: folder} if variable else {})
    script = 'tput colors && ! cat "$1" && ! echo >>"$2"'
    assert cordon.sh(script, secret, folder / "o/own", flags=["--provider", provider], env=env).ok().stdout == "77\n"


def test_a_time_zone_file_in_the_home_is_found(cordon):
    zone = cordon.own(shutil.copy("/usr/share/zoneinfo/Asia/Tokyo", cordon.home / ".zone"))
    assert cordon.run("date", "+%Z", env={"TZ": f":{zone}"}).ok().stdout == "JST\n"
