"""The manual's links lead somewhere, its user pages use the user's words, and its examples of agents work."""

import re

import pytest

from support.build import REPOSITORY

PAGES = [*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/**/*.md"), *REPOSITORY.glob("registry/**/*.md")]


def prose(page):
    return re.sub(r"^ *```.*?^ *```$", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    links = [(page, *found) for page in PAGES for found in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", prose(page))]
    broken = []
    for page, path, anchor in links:
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{page.name}: {path}#{anchor}")
    assert links and not broken


def test_every_source_that_a_page_names_exists():
    named = {path for page in PAGES for path in re.findall(r"`((?:src|tests|tools)/[a-z0-9_./-]+)`", prose(page))}
    assert named and not [path for path in named if not (REPOSITORY / path).exists()]


def test_user_pages_leave_out_the_terms_of_the_internals():
    pages = [page for page in PAGES if page.parent.name != "internals" and page.name != "CONTRIBUTING.md"]
    found = {
        (page.name, word)
        for page in pages
        for word in re.findall(r"\b(?:keeper|guest|gate|slot)s?\b", re.sub(r"`[^`]*`", "", prose(page)), re.IGNORECASE)
    }
    assert pages and not found


@pytest.mark.once
def test_the_command_reference_is_current(cordon):
    page = (REPOSITORY / "docs/reference/commands.md").read_text()
    assert page == cordon("help", "--format", "markdown").ok().stdout, "run: make docs"


@pytest.mark.once
def test_the_agent_guides_profile_can_be_saved_and_changed(cordon):
    (lines,) = re.findall(r"```sh\n(mkdir .*?)```", (REPOSITORY / "docs/guides/agents.md").read_text(), re.DOTALL)
    cordon.outside("sh", "-ec", lines, env={"PATH": f"{cordon.programs}:{cordon.env['PATH']}"}).ok()
    with open(cordon.home / ".config/cordon/profiles/claude.yaml", "a") as profile:
        profile.write("deny: [.env]\n")
    cordon.write(".env", "dummy secret")
    done = cordon.sh(
        "printenv ANTHROPIC_API_KEY; cat .env", flags=["--profile", "claude"], env={"ANTHROPIC_API_KEY": "dummy"}
    )
    assert done.expect(1).stdout.startswith("cordon-") and "dummy" not in done.stdout
