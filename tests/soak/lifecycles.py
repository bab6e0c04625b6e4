"""One sandbox from `create` to its end, through the command or a server. At one step, something may be killed."""

import json
import threading
import time

from .runs import choose_policy, flags_of, pause, victims_under
from .victims import kill_beneath, kill_if

KILL_SHARE = 0.3
LINGER = "setsid sleep 6000 >/dev/null 2>&1 & echo {word}"
# The event that a step's success promises. "active" is written beside the command, and is not waited for.
PROMISES = {"create": "ready", "extend": "extended", "destroy": "destroyed"}


class Lifecycle:
    def __init__(self, site, chance):
        self.site, self.chance = site, chance
        self.id = self.client = None
        self.word = str(chance.getrandbits(32))
        self.policy = choose_policy(site, chance)
        self.server = chance.choice([None, None, site.steady, site.killable])
        if self.server:
            self.policy = {"provider": "native"}
        self.had_kill = False

    def through_command(self, step):
        """Returns whether the step was acknowledged, and what was said."""
        arguments = {
            "create": flags_of(self.policy),
            "exec": [self.id, "--", "sh", "-c", LINGER.format(word=self.word)],
            "detach": [self.id, "--detach", "--", "sleep", "6000"],
            "extend": [self.id, "--ttl", "2h"],
            "expire": [self.id, "--ttl", "1ms"],
            "destroy": [self.id],
        }[step]
        self.client = self.site.start({"detach": "exec", "expire": "extend"}.get(step, step), *arguments)
        status, output, errors = self.site.finish(self.client)
        if step == "create" and status == 0:
            self.id = output.strip()
        return status == 0 and (step != "exec" or self.word in output), (status, output, errors)

    def through_server(self, step):
        box = f"/v1/sandboxes/{self.id}"
        request = {
            "create": ("POST", "/v1/sandboxes", {}),
            "exec": ("POST", f"{box}/execs", {"command": LINGER.format(word=self.word)}),
            "detach": ("POST", f"{box}/execs", {"command": "sleep 6000", "detach": True}),
            "extend": ("POST", f"{box}/extend", {"ttl": "2h"}),
            "expire": ("POST", f"{box}/extend", {"ttl": "1ms"}),
            "destroy": ("DELETE", box),
        }[step]
        status, body = self.site.request(self.server, *request)
        if step == "create" and status == 201:
            self.id = json.loads(body)["id"]
        return status in range(200, 300) and (step != "exec" or self.word in body), (status, body)

    def kill_something(self, keeper):
        site, chance = self.site, self.chance
        time.sleep(pause(chance) / 2)
        choice = chance.choice(["caller", "keeper", "inside"] if keeper else ["caller"])
        victim = None
        if choice == "keeper":
            victim = kill_if(keeper, lambda: site.is_keeper(keeper)) and "keeper"
        elif choice == "inside":
            victim = kill_beneath(keeper, victims_under(self.policy), chance, lambda: site.is_keeper(keeper))
        elif self.server and self.server is not site.steady:
            site.kill_server(self.server)
        elif self.client and self.client.returncode is None:
            self.client.kill()
            victim = "cordon create, exec, extend or destroy"
        if victim:
            site.count(f"killed: {victim}")

    def take(self, step, kill):
        killer = None
        if kill:
            keeper = self.id and self.site.json("inspect", self.id).get("keeper_pid")
            killer = threading.Thread(target=self.kill_something, args=[keeper])
            self.had_kill = True
            killer.start()
        acknowledged, said = (self.through_server if self.server else self.through_command)(step)
        if killer:
            killer.join()
        if acknowledged and step in PROMISES:
            self.site.acknowledged.append((self.id, PROMISES[step]))
        # Another lifecycle may have killed the server.
        cut_off = self.server not in (None, self.site.steady) and (said[0] is None or step == "exec")
        assert acknowledged or self.had_kill or cut_off, (step, self.policy, said)
        return acknowledged


def lifecycle(site, chance):
    """What a kill cuts short is destroyed at the end of the round."""
    life = Lifecycle(site, chance)
    steps = ["create", "exec", "detach", "extend", "expire" if chance.random() < 0.1 else "destroy"]
    fatal = chance.choice(steps) if chance.random() < KILL_SHARE else None
    site.count("lifecycles")
    if all(life.take(step, step == fatal) for step in steps):
        site.count("lifecycles with every step acknowledged")
