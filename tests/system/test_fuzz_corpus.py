"""The fuzz targets' corpus, replayed without libFuzzer."""

import subprocess

import pytest

from fuzz.seeds import TARGETS, write_seeds
from support.build import BUILD, REPOSITORY

REPLAY = BUILD / "tests/fuzz/fuzz_replay"


@pytest.mark.parametrize("target", TARGETS)
def test_the_invariants_hold_for_the_corpus(target, tmp_path):
    seeds = write_seeds(target, tmp_path / "corpus")
    done = subprocess.run([REPLAY, f"--target={target}", *seeds], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout.splitlines()) == (0, list(map(str, seeds))), done.stderr


def test_every_target_has_seeds():
    assert subprocess.run([REPLAY], capture_output=True, text=True).stdout.split() == sorted(TARGETS)


def test_the_sources_whose_coverage_is_reported_exist():
    patterns = [pattern for _, sources in TARGETS.values() for pattern in sources]
    assert not [pattern for pattern in patterns if not any((REPOSITORY / "src").glob(pattern))]
