"""E2B's code interpreter: its real clients, and real Jupyter kernels."""

import importlib.util
import json
import subprocess
from pathlib import Path

import pytest

from support.build import REPOSITORY, need_program
from support.e2b import node, python_with

pytestmark = [
    pytest.mark.once,
    pytest.mark.skipif(not importlib.util.find_spec("ipykernel"), reason="needs python3-ipykernel"),
]
FROM_PYPI = ("ipykernel>=7", "pandas>=3", "matplotlib>=3.10", "mypy")

TABLE_AND_CHARTS = r"""
    import base64
    table = box.run_code('''
    import pandas as pd
    pd.DataFrame({"n": [1.5, None], "day": pd.to_datetime(["2030-01-31", None])})
    ''').results[0]
    assert "<table" in table.html
    equal(table.data, {"n": [1.5, None], "day": ["2030-01-31T00:00:00", None]})

    def chart(code):
        done = box.run_code(f"import matplotlib.pyplot as plt\n{code}\nplt.show()")
        assert not done.error, done.error
        (result,) = done.results
        assert base64.b64decode(result.png, validate=True).startswith(b"\x89PNG")
        return result.chart

    line = chart("plt.plot([1, 2], [3, 4], label='a'); plt.axhline(1); plt.xlabel('Time (s)'); plt.title('T')")
    equal((line.type, line.title, line.x_unit, line.x_scale), ("line", "T", "s", "linear"))
    equal([(each.label, each.points) for each in line.elements], [("a", [(1, 3), (2, 4)])])
    days = chart("pd.Series([5, 6], pd.date_range('2030-01-31', periods=2)).plot()")
    equal((days.x_scale, [x[:10] for x, _ in days.elements[0].points]), ("datetime", ["2030-01-31", "2030-02-01"]))
    bars = chart("pd.DataFrame({'a': [1, 2], 'b': [3, 4]}, index=['x', 'y']).plot.barh()")
    equal([(b.group + b.label, b.value) for b in bars.elements], [("ax", 1), ("ay", 2), ("bx", 3), ("by", 4)])
    both = chart("_, (a, b) = plt.subplots(2); a.pie([1, 3], labels=['p', 'q']); b.boxplot([1, 2, 3, 4, 50])")
    pie, (box_plot,) = both.elements[0], both.elements[1].elements
    equal([(each.label, each.angle) for each in pie.elements], [("p", 90), ("q", 270)])
    equal((box_plot.min, box_plot.median, box_plot.max, box_plot.outliers), (1, 3, 4, [50]))
    equal(chart("plt.imshow([[1, 2]])").type, "unknown")
"""


def write_profile(e2b, **keys):
    folder = e2b.cordon.mkdir(e2b.cordon.home / ".config/cordon/profiles")
    profile = {"id": "code-interpreter-v1", "version": 2, "home": "/home/user"} | keys
    (folder / "interpreter.json").write_text(json.dumps(profile))


def test_javascript_client(plain_e2b):
    script = r"""
        const box = await Sandbox.create({ envs: { KEPT: "sandbox" } });
        await box.runCode("x = 6");
        assert.equal((await box.runCode("x * 7")).text, "42");
        const failed = await box.runCode("def f(): 1 / 0\nf()");
        assert.equal(failed.error.name, "ZeroDivisionError");
        assert.match(failed.error.traceback, /in f\(\)/);
        assert.ok(!failed.error.traceback.includes("\x1b"));
        assert.deepEqual((await box.runCode("[1, float('nan')]")).results[0].json, [1, null]);

        // The code goes on only once the client has seen its first line.
        const waiting = "import os, time\nprint('first')\nwhile not os.path.exists('seen'): time.sleep(0.01)";
        const streamed = await box.runCode(waiting, { onStdout: () => box.files.write("seen", "") });
        assert.deepEqual(streamed.logs.stdout, ["first\n"]);

        await assert.rejects(box.runCode("time.sleep(600)", { timeoutMs: 500 }), TimeoutError);
        assert.equal((await box.runCode("os.environ['KEPT'], x")).text, "('sandbox', 6)");

        const context = await box.createCodeContext({ cwd: "/tmp" });
        assert.equal((await box.runCode("import os; os.getcwd()", { context })).text, "/tmp");
        await box.removeCodeContext(context);
        assert.ok(!(await box.listCodeContexts()).some(({ id }) => id === context.id));
        assert.deepEqual(await box.commands.list(), []);
    """
    plain_e2b.js(script, interpreter=True)


def test_contexts_and_variables(e2b):
    script = r"""
        box = await AsyncSandbox.create(envs={"A": "sandbox"})
        first = await asyncio.gather(*(box.run_code(f"v{n} = {n}") for n in range(5)))
        equal(sorted(done.execution_count for done in first), [1, 2, 3, 4, 5])

        odd = "it's \"odd\"\n\\ é"
        shown = "import os; print(os.getenv('A'), os.getenv('B'), end='')"
        equal((await box.run_code(shown, envs={"A": odd, "B": ""})).logs.stdout, [odd + " "])
        assert (await box.run_code("1 / 0", envs={"B": "failed"})).error
        equal((await box.run_code(shown)).logs.stdout, ["sandbox None"])
        with raises(SandboxException, "needs a name with no '='"):
            await box.run_code("1", envs={"A=B": ""})

        await box.files.write("app/charts.py", "mine = True")
        await box.files.write("app/zmq.py", "raise SystemExit")
        context = await box.create_code_context(cwd="app")
        equal((context.language, context.cwd), ("python", "/home/user/app"))
        equal((await box.run_code("import charts; y = charts.mine; y", context=context)).text, "True")
        equal((await box.run_code("v1", context=context)).error.name, "NameError")
        await box.restart_code_context(context)
        equal((await box.run_code("y", context=context)).error.name, "NameError")

        started = asyncio.Event()
        endless = box.run_code("print(1)\nwhile True: pass", context=context, on_stdout=lambda _: started.set())
        running = asyncio.ensure_future(endless)
        await started.wait()
        await box.remove_code_context(context)
        assert "the context was removed" in (await running).error.value
        with raises(NotFoundException, "there is no context"):
            await box.run_code("1", context=context)
        with raises(SandboxException, "'/missing' is not a folder"):
            await box.create_code_context(cwd="/missing")
        with raises(SandboxException, "no Jupyter kernel for 'cobol' is installed"):
            await box.run_code("1", language="cobol")
        equal({each.cwd for each in await box.list_code_contexts()}, {"/home/user"})
    """
    e2b.py(script, interpreter=True)


@pytest.mark.as_root
def test_code_is_root_where_the_sandbox_has_one(plain_e2b):
    write_profile(plain_e2b, id="plain")
    script = r"""
        for template, user in (None, "root"), ("plain", "user"):
            shown = Sandbox.create(template).run_code("!whoami; pwd").logs.stdout
            equal("".join(shown).split(), [user, "/home/user"])
    """
    plain_e2b.py(script, interpreter=True)


def test_no_output_is_lost(plain_e2b):
    script = r"""
        box = Sandbox.create()
        done = box.run_code("for n in range(3000): print(n, flush=True)\nprint('é' * 5_000_000)")
        equal("".join(done.logs.stdout).split(), [*map(str, range(3000)), "é" * 5_000_000])
        done = box.run_code(r"print('a\ud800b'); raise ValueError('c\ud800d')")
        equal((done.logs.stdout, done.error.value), (["a?b\n"], "c?d"))
    """
    plain_e2b.py(script, interpreter=True)


def test_table_and_charts(plain_e2b):
    plain_e2b.py("\n    box = Sandbox.create()" + TABLE_AND_CHARTS, interpreter=True)


@pytest.mark.as_root
def test_the_newest_packages_from_pypi(plain_e2b):
    with plain_e2b.fetching():
        venv = python_with(*FROM_PYPI).parent.parent
    write_profile(plain_e2b, read=[str(venv)], env={"PATH": f"{venv}/bin:/usr/bin:/bin"})
    script = """
    box = Sandbox.create()
    assert int(box.run_code("import ipykernel; ipykernel.version_info[0]").text) >= 7
    for language, code in ("python", "while True: pass"), ("bash", "sleep 600"):
        box.run_code("x=1", language=language)
        with raises(TimeoutException):
            box.run_code(code, language=language, timeout=0.5)
    equal((box.run_code("x").text, box.run_code("echo $x", language="bash").logs.stdout), ("1", ["1\\n"]))"""
    plain_e2b.py(script + TABLE_AND_CHARTS, interpreter=True)


def test_types(tmp_path):
    mypy = [python_with(*FROM_PYPI), "-m", "mypy", "--cache-dir", tmp_path, "cordon_interpreter"]
    done = subprocess.run(mypy, cwd=REPOSITORY / "src/apps/server/interpreter", capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_a_kernel_that_ends_or_is_stuck_is_replaced(plain_e2b):
    script = r"""
        box = Sandbox.create()
        equal(box.run_code("x = 1; exit(); x = 2").error.name, "SystemExit")
        equal(box.run_code("x").text, "1")
        ended = box.run_code("import os; print('last', flush=True); import time; time.sleep(0.2); os._exit(3)")
        equal((ended.logs.stdout, ended.error.name), (["last\n"], "ContextRestarting"))
        assert "status 3" in ended.error.value
        equal(box.run_code("x").error.name, "NameError")

        with raises(TimeoutException):
            box.run_code("while True:\n  try: import time; time.sleep(600)\n  except BaseException: pass", timeout=0.5)
        after = box.run_code("6 * 7")
        assert after.text == "42" and "did not stop when it was interrupted" in after.logs.stderr[0], after

        context = box.create_code_context()
        service, kernel = box.run_code("import os; [os.getppid(), os.getpid()]").results[0].json
        sh(box, f"kill -9 {service} || sudo kill -9 {service}; while [ -e /proc/{kernel} ]; do sleep 0.01; done")
        after = box.run_code("6 * 7", context=context)
        assert after.text == "42" and "variables are gone" in after.logs.stderr[0], after

        with raises(TimeoutException, "sandbox was killed"):
            box.run_code("print(1); import time; time.sleep(600)", on_stdout=lambda _: box.kill())
    """
    plain_e2b.py(script, interpreter=True)


@pytest.mark.needs_cgroups
def test_a_kernel_over_the_memory_limit(plain_e2b):
    write_profile(plain_e2b, memory="400M")
    script = r"""
        box = Sandbox.create()
        other = box.create_code_context()
        box.run_code("x = 1", context=other)
        assert "memory limit" in box.run_code("b'x' * (1 << 30)").error.value
        equal((box.run_code("6 * 7").text, box.run_code("x", context=other).text), ("42", "1"))
    """
    plain_e2b.py(script, interpreter=True)


def test_bash(plain_e2b):
    script = r"""
        box = Sandbox.create(envs={"A": "sandbox"})
        def bash(code, **options):
            done = box.run_code(code, language="bash", **options)
            return "".join(done.logs.stdout), "".join(done.logs.stderr), done.error and done.error.value

        equal(bash("declare x=1; cd /tmp; echo out; echo err >&2; cat"), ("out\n", "err\n", None))
        equal(bash('echo "$x $PWD $A"; (exit 7)', envs={"A": "it's $(odd)"}), ("1 /tmp it's $(odd)\n", "", "7"))
        with raises(TimeoutException):
            bash("sleep 600; x=2", timeout=0.5)
        equal(bash("echo $x; printenv A"), ("1\nsandbox\n", "", None))
        equal(bash("exit 4"), ("", "", "4"))
        equal(bash("echo $x")[0], "\n")
    """
    plain_e2b.py(script, interpreter=True)


def test_javascript(plain_e2b):
    need_program("node")
    script = r"""
        box = Sandbox.create()
        def js(code, **options):
            return box.run_code(code, language="js", **options)

        js("const x = 1")
        done = js("const x = await Promise.resolve(6); console.log(x); x * 7")
        equal((done.logs.stdout, done.text), (["6\n"], "42"))
        box.files.write("mine.mjs", "export default 1; export const two = 2")
        done = js("import one, { two as b } from './mine.mjs'\n;[one, b, (await import('path')).sep]")
        equal(done.text, "[ 1, 2, '/' ]")
        quoted = "\nimport a from 'b'\nimport('c')"
        equal(js(f"import os from 'os'\nconsole.log(`{quoted}`)").logs.stdout, [quoted + "\n"])
        failed = js("null.a").error
        equal((failed.name, "node:" in failed.traceback), ("TypeError", False))
        for endless in "while (true) {}", "await new Promise(() => {})":
            with raises(TimeoutException):
                js(endless, timeout=0.5)
        equal((js("x + process.env.A", envs={"A": "b"}).text, js("'A' in process.env").text), ("6b", "false"))
    """
    plain_e2b.py(script, interpreter=True)


@pytest.mark.as_root
def test_typescript(plain_e2b):
    with plain_e2b.fetching():
        folder = node().parent.parent
    write_profile(plain_e2b, read=[str(folder)], env={"PATH": f"{folder}/bin:/usr/bin:/bin"})
    script = """
        done = Sandbox.create().run_code("const n: number = 6; n * 7", language="ts")
        equal((done.text, done.logs.stderr), ("42", []))
    """
    plain_e2b.py(script, interpreter=True)


def test_an_installed_kernel_of_another_language(plain_e2b):
    need_program("R")
    if not Path("/usr/share/jupyter/kernels/ir").exists():
        pytest.skip("needs r-cran-irkernel")
    script = r"""
        box = Sandbox.create()
        box.run_code("x <- 6", language="R")
        shown = 'cat(x * 7, Sys.getenv("A", "none"))'
        equal(box.run_code(shown, language="r", envs={"A": 'a"b'}).logs.stdout, ['42 a"b'])
        with raises(TimeoutException):
            box.run_code("Sys.sleep(600)", language="r", timeout=0.5)
        equal(box.run_code(shown, language="r").logs.stdout, ["42 none"])
    """
    plain_e2b.py(script, interpreter=True)


def test_without_ipykernel_the_remedy_is_named(plain_e2b):
    script = r"""
        box = Sandbox.create(envs={"PYTHONHOME": "/tmp/empty"})
        with raises(SandboxException, "has ipykernel.*apt install python3-ipykernel"):
            box.run_code("1")
    """
    plain_e2b.py(script, interpreter=True)


@pytest.mark.as_root
def test_doctor_names_a_missing_ipykernel(cordon):
    remedy = "apt install python3-ipykernel"
    assert remedy not in cordon("doctor").ok().stdout
    folder = Path(importlib.util.find_spec("ipykernel").origin).parent.parent
    hidden = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs empty "$0" && exec "$@"', folder]
    assert remedy in cordon.outside(*hidden, cordon.program, "doctor").ok().stdout


def test_in_a_fork_and_from_a_snapshot(plain_e2b):
    script = r"""
        box = Sandbox.create()
        context = box.create_code_context(cwd="/tmp")
        box.run_code("x = 1; open('kept', 'w').write('file')", context=context)
        for copy in Sandbox.create(box.create_snapshot().snapshot_id), *box.fork():
            done = copy.run_code("open('kept').read(), 'x' in dir()", context=context)
            equal(done.text, "('file', False)")
            assert "started from a snapshot" in done.logs.stderr[0]
        equal(box.run_code("x", context=context).text, "1")
    """
    plain_e2b.py(script, interpreter=True)
