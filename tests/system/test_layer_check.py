"""tools/check_layers.py, which `make lint` runs, on small trees that break one rule each."""

import json
import shutil
import subprocess
import sys

import pytest

from support.build import REPOSITORY, need_program

SOUND = {
    "base/text.h": "int text(void);",
    "base/text.c": "int text(void) { return 1; }",
    "os/linux/event.c": "#include <sys/eventfd.h>\nint event(void) { return eventfd(0, 0); }",
    "store/record.h": "",
    "store/record.c": '#include "base/text.h"\nint record(void) { return text(); } /* not O_PATH */',
    "apps/main.c": '#include "base/text.h"',
}
BREACHES = {
    "points up: base/up.c -> store/record.h": {"base/up.c": '#include "store/record.h"'},
    "points up: base/up.c -> store/record.c (record)": {
        "base/up.c": "int record(void); int up(void) { return record(); }"
    },
    "goes round the API: apps/verb.c": {"apps/verb.c": '#include "store/record.h"'},
    "circle of modules: store/one store/two": {
        "store/one.c": "int two(void); int one(void) { return two(); }",
        "store/two.c": "int one(void); int two(void) { return one(); }",
    },
    "circle of folders: store store/part": {
        "store/whole.c": '#include "store/part/lower.h"',
        "store/part/lower.h": "",
        "store/part/upper.c": '#include "store/record.h"',
    },
    "particular to Linux: store/watch.c (<sys/inotify.h>)": {"store/watch.c": "#include <sys/inotify.h>"},
    "particular to Linux: store/self.c": {"store/self.c": 'const char *self = "/proc/self";'},
}


def check(top, files):
    need_program("cc")
    (top / "tools").mkdir()
    tool = shutil.copy(REPOSITORY / "tools/check_layers.py", top / "tools")
    for name, text in {**files, "meson.build": "layers = ['base', 'os', 'store', 'apps']"}.items():
        (top / "src" / name).parent.mkdir(parents=True, exist_ok=True)
        (top / "src" / name).write_text(text + "\n")
    commands = [{"file": f"src/{name}", "output": f"src/{name}.o"} for name in files if name.endswith(".c")]
    for command in commands:
        subprocess.run(["cc", "-Isrc", "-c", command["file"], "-o", command["output"]], cwd=top, check=True)
    (top / "compile_commands.json").write_text(json.dumps(commands))
    return subprocess.run([sys.executable, tool, top], capture_output=True, text=True, check=False)


def test_a_sound_tree_passes(tmp_path):
    done = check(tmp_path, SOUND)
    assert (done.returncode, done.stdout) == (0, "")


@pytest.mark.parametrize("breach", BREACHES)
def test_a_breach_fails_and_is_named(tmp_path, breach):
    done = check(tmp_path, SOUND | BREACHES[breach])
    assert done.returncode == 1 and done.stdout.startswith(breach)
