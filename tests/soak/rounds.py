"""A soak is rounds of mixed work. Between them all is quiet, and the records and the lasting programs are examined."""

import concurrent.futures
import contextlib
import json
import random

from support.api import Client
from support.build import SANITIZED
from support.leftovers import watch_leftovers
from support.waiting import wait_for

from .lifecycles import lifecycle
from .runs import run
from .site import Site, descriptors, memory_kib
from .victims import descendants, first_word

ROUND_SIZE = 1100  # Far fewer sandboxes than are kept before the oldest is pruned.
ROUNDS_TO_JUDGE_MEMORY = 6
SLACK_KIB, SLACK_SHARE = 128, 0.1


class Soak:
    def __init__(self, site):
        self.site = site
        self.last_event = 0
        assert site.ask_host(site.long_lived, "-", "--", "true")[0] == 0
        keeper = site.json("inspect", site.long_lived)["keeper_pid"]
        guest = next(pid for pid in descendants(keeper) if first_word(pid).endswith("cordon-guest"))
        self.lasting = {
            "server": site.steady.process.pid,
            "library host": site.host.pid,
            "keeper": keeper,
            "guest": guest,
        }
        self.memory = {name: [] for name in self.lasting}
        # A guest is closed to its own user.
        self.descriptors = {}
        for name, pid in self.lasting.items():
            with contextlib.suppress(PermissionError):
                self.descriptors[name] = descriptors(pid)

    def play(self, work, jobs):
        """`work` is a list of (function, seed)."""
        site = self.site
        stream = Client(site.steady, site.token).send("GET", "/v1/events", follow="true", after=self.last_event)
        with contextlib.closing(stream), concurrent.futures.ThreadPoolExecutor(jobs) as pool:
            streamed = stream.getresponse()
            futures = {pool.submit(function, site, random.Random(seed)): seed for function, seed in work}
            try:
                failures = [f"{seed}: {each.exception()!r}" for each, seed in futures.items() if each.exception()]
            finally:
                pool.shutdown(cancel_futures=True)  # for Ctrl-C
            assert not failures, "\n".join(failures)
            wait_for(self._end_sandboxes, "the round's sandboxes to end", timeout=120)
            self._check_events(streamed)
            streamed.close()
        self._check_lasting()

    def _end_sandboxes(self):
        site = self.site
        records = [record for record in site.json("list") if record["id"] != site.long_lived]
        for record in records:
            verb = "discard" if record["state"] == "destroyed" else "destroy"
            site.finish(site.start(verb, record["id"]))
        return not records and len(list(site.cordon.state.glob("sandboxes/*"))) == 1

    def _check_events(self, streamed):
        site = self.site
        stored = site.json("events", "--after", self.last_event)
        runs = {record["id"] for record in site.json("list", "--all") if record.get("one_shot")}
        stored = [event for event in stored if event["sandbox_id"] not in runs]  # The server shows none of these.
        lost = set(site.acknowledged) - {(event["sandbox_id"], event["event"]) for event in stored}
        assert not lost, f"acknowledged events are missing: {lost}"
        heard = (line["event"] for line in map(json.loads, streamed) if line["type"] == "event")
        for event in stored:
            told = next(heard)
            assert all(told[key] == event[key] for key in ("sequence", "sandbox_id", "event")), (told, event)
        site.counts["events acknowledged"] += len(site.acknowledged)
        site.counts["events stored and streamed"] += len(stored)
        site.acknowledged.clear()
        self.last_event = stored[-1]["sequence"] if stored else self.last_event

    def _check_lasting(self):
        def surplus():
            counts = {name: descriptors(self.lasting[name]) - first for name, first in self.descriptors.items()}
            return {name: count for name, count in counts.items() if count > 0}

        with contextlib.suppress(AssertionError):
            wait_for(lambda: not surplus())
        assert not surplus(), f"descriptors are left: {surplus()}"
        for name, pid in self.lasting.items():
            self.memory[name].append(memory_kib(pid))

    def check_memory(self):
        """The first half warms the allocators up. A leak lifts even the lowest reading of the last third above it."""
        for name, readings in self.memory.items():
            if len(readings) >= ROUNDS_TO_JUDGE_MEMORY and not SANITIZED:
                early, late = max(readings[: len(readings) // 2]), min(readings[-len(readings) // 3 :])
                assert late <= early * (1 + SLACK_SHARE) + SLACK_KIB, f"the {name}'s memory grows: {readings} KiB"


def soak(cordon, runs, lifecycles, jobs, seed, tell=lambda text: None):
    """Returns the finished Soak, or raises AssertionError."""
    work = [(run, f"{seed}/run/{i}") for i in range(runs)] + [
        (lifecycle, f"{seed}/life/{i}") for i in range(lifecycles)
    ]
    random.Random(seed).shuffle(work)
    with watch_leftovers(cordon) as leftovers:
        state = Soak(Site(cordon, jobs))
        for first in range(0, len(work), ROUND_SIZE):
            state.play(work[first : first + ROUND_SIZE], jobs)
            tell(f"{min(first + ROUND_SIZE, len(work))} of {len(work)}")
        state.site.close()
        with contextlib.suppress(AssertionError):
            wait_for(lambda: not leftovers.find())
        assert not leftovers.find(), f"left: {leftovers.find()}"
    state.check_memory()
    return state
