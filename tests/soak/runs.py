"""One one-shot run. Unless something is killed, its output and status must be exact."""

import time

from .victims import kill_beneath

KILL_SHARE = 0.1
# The sleeper leaves its session, and is there to be left behind.
LINGERING = "setsid sleep 6000 & sleep 0.05; echo {word}; exit {status}"
PLAIN = "echo {word}; exit {status}"


def pause(chance):
    """Mostly within a launch, which is where the order of things matters."""
    return chance.uniform(0, 0.06) * chance.random()


def choose_policy(site, chance):
    provider = chance.choices(site.providers, [{"native": 16, "landlock": 3}.get(name, 1) for name in site.providers])[
        0
    ]
    policy = {"provider": provider, "tier": "basic" if provider == "landlock" else "process"}
    if site.limits and chance.random() < 0.2:
        policy |= {"memory": "256M", "pids": "64"} | ({"cpu_time": "10m"} if chance.random() < 0.2 else {})
    if provider != "landlock" and chance.random() < 0.1:
        policy["allow_host"] = "example.test"
    if provider != "landlock" and chance.random() < 0.02:
        policy["stage"] = "true"
    return policy


def flags_of(policy):
    return [f"--{name.replace('_', '-')}" + ("" if name == "stage" else f"={value}") for name, value in policy.items()]


def victims_under(policy):
    """Without namespaces it is the guest that ends the rest, so it is spared."""
    return {"sh", "sleep", "cordon-cleaner"} | (set() if policy["provider"] == "landlock" else {"cordon-guest"})


def by_command(site, chance, policy, script, kill):
    process = site.start("run", *flags_of(policy), "--", "sh", "-c", script)
    victim = None
    if kill:
        time.sleep(pause(chance))
        if chance.random() < 0.5:
            process.kill()
        else:
            victim = kill_beneath(process.pid, victims_under(policy), chance)
    status, output, errors = site.finish(process)
    victim = "cordon run" if status == -9 else victim
    return victim, status, output, errors


def by_library(site, chance, policy, script, kill):
    delay = round(pause(chance) * 1e6) if kill else "-"
    options = [f"{name}={value}" for name, value in policy.items()]
    status, text = site.ask_host("-", delay, *options, "--", "sh", "-c", script)
    return "through the library" if kill and status == 137 else None, status, text, text


def run(site, chance):
    policy, kill = choose_policy(site, chance), chance.random() < KILL_SHARE
    word, wanted = chance.getrandbits(32), chance.randrange(100)
    script = (LINGERING if kill else PLAIN).format(word=word, status=wanted)
    way = by_library if chance.random() < 0.25 else by_command
    victim, status, output, errors = way(site, chance, policy, script, kill)
    site.count("runs")
    if victim:
        site.count(f"killed: {victim}")
    exact = (status, output) == (wanted, f"{word}\n")
    assert exact or (victim and status in (-9, 125, 137)), (way.__name__, policy, victim, status, output, errors)
    if chance.random() < 0.25:
        exec_in_long_lived(site, chance)


def exec_in_long_lived(site, chance):
    word, kill = chance.getrandbits(32), chance.random() < KILL_SHARE
    script = "setsid sleep 6000 & sleep 6000" if kill else f"echo {word}"
    answer = site.ask_host(site.long_lived, round(pause(chance) * 1e6) if kill else "-", "--", "sh", "-c", script)
    site.count("execs in the sandbox that stays")
    assert answer == ((137, "\n") if kill else (0, f"{word}\n")), answer
