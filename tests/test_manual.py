import re

import pytest

from tests.needs import REPOSITORY

PAGES = [
    *(REPOSITORY / name for name in ("README.md", "CHANGELOG.md", "CONTRIBUTING.md")),
    *sorted((REPOSITORY / "docs").glob("*.md")),
]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def links(page):
    found = re.findall(r"\]\(([^)\s]+)\)", prose(page))
    return [link.partition("#")[::2] for link in found if "://" not in link]


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), flags=re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for path, anchor in links(page):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme, *manual = PAGES
    assert {REPOSITORY / path for path, _ in links(readme)} >= set(manual)


def test_the_table_of_settings_has_exactly_the_variables_that_are_read(settings_with):
    read = settings_with()["env"].known
    table = (REPOSITORY / "docs/settings.md").read_text()
    first_cells = " ".join(re.findall(r"^\| (`.*?) \|", table, flags=re.MULTILINE))
    assert sorted(re.findall(r"MEDALBOARD_(\w+)", first_cells)) == sorted(read)
