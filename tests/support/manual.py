"""Holds the manual's table of capabilities to what `cordon doctor` says."""

from .build import REPOSITORY


def assert_documented(cordon, provider):
    table = (
        (REPOSITORY / "docs/reference/providers.md").read_text().split("<!-- capabilities -->\n")[1].split("<!--")[0]
    )
    heading, _, *rows = [[cell.strip(" `") for cell in line.strip("|").split("|")] for line in table.splitlines()]
    documented = {row[0] for row in rows if row[heading.index(provider)] == "yes"}
    declared = {name for name, holds in cordon.doctor(provider)["capabilities"].items() if holds}
    assert declared and declared <= documented, "run: cordon doctor --json | tools/capability-table"
