"""Whichever system call fails in a launch, no command runs with a wall missing, and nothing is left."""

import collections
import errno
import os

import pytest

from support import SANITIZED, need_program
from support.faults import Launch
from support.leftovers import watch_leftovers
from support.walls import Walls

WHOLE = os.environ.get("CORDON_TEST_FAULTS") == "all"
# The calls that walls are made of.
WALL_CALLS = {
    *("clone", "clone3", "unshare", "setns", "setsid", "execveat", "close_range", "socketpair", "pidfd_open", "flock"),
    *("mount", "umount2", "pivot_root", "open_tree", "move_mount", "mount_setattr", "fsopen", "fsconfig", "fsmount"),
    *("prctl", "capset", "setgroups", "setresuid", "setresgid", "seccomp", "signalfd4"),
    *("landlock_create_ruleset", "landlock_add_rule", "landlock_restrict_self"),
}
GUARDED_PATHS = ("/.ssh", "/.git/config", "/pids.max", "uid_map")

# A provider, whether it is named, and: limits, a stage and an allow-list, a long-lived sandbox.
QUICK = {
    "native": ("native", False, False, False, False),  # so that a failure may lead on to bubblewrap
    "native-everything": ("native", True, True, True, False),
    "bubblewrap-limits": ("bubblewrap", True, True, False, False),
    "landlock-create": ("landlock", True, False, False, True),
}
REST = {
    "native-create": ("native", True, True, False, True),
    "bubblewrap-everything": ("bubblewrap", True, True, True, False),
    "landlock-limits": ("landlock", True, True, False, False),
}
LAUNCHES = QUICK | REST if WHOLE else QUICK


def prepare(cordon, leftovers, provider, named=True, limited=False, everything=False, long_lived=False):
    if provider == "bubblewrap":
        need_program("bwrap")
    if not cordon.doctor(provider)["available"]:
        pytest.skip(f"{provider} is not available here")
    limited = limited and {"limit_memory", "limit_cpus", "limit_pids"} <= cordon.capabilities(provider)
    walls = Walls(cordon, "basic" if provider == "landlock" else "process", limited, everything)
    flags = (["--provider", provider] if named else []) + (["--allow-host", "example.test"] if everything else [])
    return Launch(walls, leftovers, flags, long_lived)


def faults_among(calls):
    """Each call runs out of memory. The wall calls are also forbidden, which leads to other ways of doing without."""
    if WHOLE:
        forbidden = [(call, errno.EPERM) for call in calls if call.name in WALL_CALLS]
        return [(call, errno.ENOMEM) for call in calls] + forbidden
    kinds = collections.defaultdict(list)
    for call in calls:
        if call.program != "bwrap" and (call.name in WALL_CALLS or call.path.endswith(GUARDED_PATHS)):
            kinds[call.task, call.program, call.name].append(call)
    return [(uses[-1], errno.ENOMEM) for uses in kinds.values()][:: 4 if SANITIZED else 1]


@pytest.mark.parametrize("name", LAUNCHES)
def test_a_launch_in_which_one_call_fails_is_whole_or_refused(cordon, user, name):
    endings, wrong = collections.Counter(), []
    with watch_leftovers(cordon) as leftovers:
        launch = prepare(cordon, leftovers, *LAUNCHES[name])
        for call, cause in faults_among(launch.calls()):
            trial = launch.attempt(call, cause)
            endings[trial.ending] += 1
            wrong += [f"{errno.errorcode[cause]} in {call}: {trial.wrong} {trial.stderr}"] if trial.wrong else []
    print(f"\n{name} as {user}: {dict(endings)}")
    assert not wrong, "\n".join(wrong)
    assert endings["refused"] > endings["not reached"]


@pytest.mark.as_user
@pytest.mark.parametrize(
    ("provider", "name", "sign"),
    [
        ("landlock", "landlock_restrict_self", "no wall: credential"),
        ("native", "move_mount", "no wall: git_config"),
        ("native", "landlock_restrict_self", "no wall: landlock"),
    ],
)
def test_a_call_that_only_feigns_success_is_noticed(cordon, provider, name, sign):
    """Cordon cannot know of this, so it shows that the test above can fail."""
    if sign != "no wall: landlock":  # A broker needs no mount, and brings a second Landlock layer.
        cordon.degrade("no-listener")
    with watch_leftovers(cordon) as leftovers:
        launch = prepare(cordon, leftovers, provider)
        calls = [call for call in launch.calls() if call.name == name]
        assert any(sign in each for call in reversed(calls) for each in launch.attempt(call, 0).wrong)
