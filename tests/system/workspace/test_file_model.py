"""
The model test: random file operations give the same results in a sandbox as outside, and can be undone and redone.

CORDON_TEST_MODEL_SEEDS=FIRST-LAST runs other seeds than the few that every run of the suite does.
"""

import os
import random
from pathlib import Path

import pytest

from support import random_operations
from support.exact_trees import differences, exact_tree

FIRST_SEED, LAST_SEED = map(int, os.environ.get("CORDON_TEST_MODEL_SEEDS", "0-11").split("-"))
SEEDS_PER_RUN = 12
BATCHES = [
    range(FIRST_SEED, LAST_SEED + 1)[at:][:SEEDS_PER_RUN] for at in range(0, LAST_SEED + 1 - FIRST_SEED, SEEDS_PER_RUN)
]
OPERATIONS = 150
LONG_AGO_NS = 10**18  # The operations set only times before this one, and the clock gives only later ones.


def fill(folder, choose, files, depth=0):
    folder.mkdir(parents=True)
    for name in choose.sample(random_operations.NAMES, 5 - depth):
        path = folder / name
        kind = choose.choice(["file"] * 4 + ["folder"] * (4 - 2 * depth) + ["link", "hard link", "fifo"])
        if kind == "folder":
            fill(path, choose, files, depth + 1)
        elif kind == "link":
            path.symlink_to(choose.choice(random_operations.NAMES))
        elif kind == "fifo":
            os.mkfifo(path)
        elif kind == "hard link" and files:
            os.link(choose.choice(files), path)
        else:
            path.write_bytes(choose.randbytes(choose.choice([0, 9, 9, 5000])))
            files.append(path)
        if kind in ("file", "folder") and choose.random() < 0.3:
            os.setxattr(path, "user.a", b"first")
        os.utime(path, ns=(0, choose.randrange(LONG_AGO_NS)), follow_symlinks=False)


def plant(cordon, top, seeds):
    for seed in seeds:
        choose = random.Random(seed)
        fill(top / str(seed), choose, [])
        for path in sorted((top / str(seed)).rglob("*"), reverse=True):
            if not path.is_symlink() and choose.random() < 0.12:
                path.chmod(0o555 if path.is_dir() else choose.choice([0o444, 0o755, 0]))
    return cordon.own(top)


def operate(run, top, seeds, count=OPERATIONS):
    script = Path(random_operations.__file__).read_text()
    return run("python3", "-I", "-S", "-", count, *(top / str(seed) for seed in seeds), input=script).ok().stdout


def comparable(top):
    """Without what depends on when and where the operations ran."""
    return {
        path: entry._replace(
            contents=entry.contents and entry.contents.replace(bytes(top), b"TOP"),
            modified_ns=entry.modified_ns and min(entry.modified_ns, LONG_AGO_NS),
        )
        for path, entry in exact_tree(top).items()
    }


@pytest.mark.parametrize("seeds", BATCHES, ids=lambda seeds: f"{seeds[0]}-{seeds[-1]}")
def test_operations_give_the_same_results_inside_and_outside(cordon, seeds):
    inside, outside = (plant(cordon, top, seeds) for top in (cordon.workspace / "top", cordon.root / "plain"))
    expected = operate(cordon.outside, outside, seeds).splitlines()
    found = operate(cordon.run, inside, seeds).splitlines()

    assert len(found) == len(expected) == len(seeds) * OPERATIONS
    assert len(expected) / 4 < sum("= E" in line for line in expected) < len(expected) * 3 / 4
    first_of_each_seed = {a.split()[0]: (a, b) for a, b in reversed(list(zip(found, expected, strict=False))) if a != b}
    assert not first_of_each_seed, "\n".join(f"inside:  {a}\noutside: {b}" for a, b in first_of_each_seed.values())
    assert not differences(comparable(inside), comparable(outside))


@pytest.mark.parametrize("seeds", BATCHES, ids=lambda seeds: f"{seeds[0]}-{seeds[-1]}")
def test_undo_gives_back_the_first_tree_and_redo_the_last(cordon, seeds):
    top = plant(cordon, cordon.workspace / "top", seeds)
    first = exact_tree(top)
    operate(cordon.run, top, seeds)
    last = exact_tree(top)
    assert len(differences(last, first)) > 3 * len(seeds)

    for expected in (first, last, first):
        cordon("undo").ok()
        assert not differences(exact_tree(top), expected)


@pytest.mark.parametrize("seeds", BATCHES, ids=lambda seeds: f"{seeds[0]}-{seeds[-1]}")
def test_several_steps_are_undone_from_the_last_one_back(cordon, seeds):
    top = plant(cordon, cordon.workspace / "top", seeds)
    trees = []
    for count in (30, 40, 50):
        trees.append(exact_tree(top))
        operate(cordon.run, top, seeds, count)

    for step in cordon("steps", "--json").json():
        cordon("undo", step["id"]).ok()
        assert not differences(exact_tree(top), trees.pop())
    assert not trees
