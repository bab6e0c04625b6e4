"""Watching tests/helpers/restless.c through a pause. Its logs can be read meanwhile under every provider."""

import time

from .waiting import seconds, wait_for


def let_time_pass(length=0.3):
    """For what must not happen."""
    time.sleep(seconds(length))


class Counters:
    """Detached execs of scripts, by name, each of which keeps writing lines."""

    def __init__(self, sandbox, scripts):
        self.sandbox = sandbox
        self.execs = {mode: sandbox.detach(script) for mode, script in scripts.items()}
        self.await_progress()

    def counts(self):
        return {mode: self.sandbox("logs", exec_id).ok().stdout.count("\n") for mode, exec_id in self.execs.items()}

    def await_progress(self):
        before = self.counts()
        wait_for(lambda: all(count > before[mode] for mode, count in self.counts().items()), "each to go on")

    def moving(self):
        """The modes that go on. What was written before a pause may still be on its way at first."""
        let_time_pass(0.1)
        before = self.counts()
        let_time_pass()
        return {mode for mode, count in self.counts().items() if count != before[mode]}


class Restless(Counters):
    """One for each mode. The sandbox's workspace has the helper."""

    def __init__(self, sandbox, *modes):
        super().__init__(sandbox, {mode: f"./restless {mode}" for mode in modes})
