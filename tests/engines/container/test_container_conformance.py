from support import run_conformance


def test_the_conformance_suite_passes(engine, container_provider):
    with engine.network():  # What --net full shares is the engine's.
        print(run_conformance(engine.provider(container_provider), "-n", "3", users="user", time_scale=2))
