import re
import tomllib

import pytest

from scripts import reference
from tests.support.kernels import execute
from tests.support.needs import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def snippets(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if snippets(page)], ids=lambda page: page.name
)
def test_every_snippet_runs(page, tmp_path):
    cells = execute(snippets(page), tmp_path)
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    prose = re.sub(r"(?s)```.*?```", "", page.read_text())
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


def test_the_reference_is_current():
    stale = [path.name for path, text in reference.pages().items() if path.read_text() != text]
    assert stale == [], "Run: python -m scripts.reference"


def test_every_public_name_and_member_has_a_docstring():
    named = {name: v for values in reference.public_names().values() for name, v in values.items()}
    listed = named | reference.results()
    for name, cls in list(listed.items()):
        for member in (
            reference.member_names(cls, {*named.values()}) if isinstance(cls, type) else ()
        ):
            listed[f"{name}.{member}"] = getattr(cls, member)
    assert [name for name, value in listed.items() if not reference.own_doc(value)] == []


def test_the_readme_leads_to_every_page():
    readme, *pages = PAGES
    assert [page.name for page in pages if f"(docs/{page.name}" not in readme.read_text()] == []


def test_every_extra_is_listed():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    listed = re.findall(r"^\| `([\w-]+)` \|", (ROOT / "docs/install.md").read_text(), re.MULTILINE)
    assert set(listed) == extras.keys() - {"all", "dev"}
