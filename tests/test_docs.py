import argparse
import inspect
import re
import tomllib

import pytest

from oxynb.cli.main import parser
from oxynb.magics.dispatch import COMMANDS
from scripts import public, reference
from tests.support.kernels import execute, text_of
from tests.support.needs import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
WALKTHROUGH = ROOT / "docs/walkthrough.md"


def snippets(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if snippets(page) and page != WALKTHROUGH],
    ids=lambda page: page.name,
)
def test_every_snippet_runs(page, tmp_path):
    cells = execute(snippets(page), tmp_path)
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))


def test_the_walkthrough_shows_what_it_says(tmp_path):
    """Its cells have no asserts, so that they also run on a real model."""
    claims = [  # words in a cell, what that cell shows, and what the page says of it
        ("-o wrong", "4 calls", "four nodes"),
        ("-o wrong", "extension 201.", 'the answer "Please call extension 201."'),
        ("wrong.node", "('cards', {'team': 'cards'})", "The router answered `cards`"),
        ("-o right", "extension 305.", 'This time the answer is "Please call extension 305."'),
        ("oxy blame", "node 2, a turn of router", "node 2, the router's call"),
        ("oxy blame", "3 of 3 forks passed. With no change, 0 of 3", "3 of 3 forks passed"),
        ("oxy blame", "With no change, 0 of 3", "With no change, 0 of 3"),
        ("samples.review", "approved, model-labelled", "marked model-labelled"),
        ("-o before", "exact: 60.0%", "a score of 60%"),
        ("-o before", "20 runs", "None of these 20"),
        ("oxy evolve", "Approved samples: 10,", "10 approved samples"),
        ("oxy evolve", "Examples: Better. 60.0% → 95.0%", "from 60% to 95%"),
        ("oxy evolve", "copy the nearest label 95.0%", "also scores 95%"),
        ("oxy evolve", "Examples 95.0% 76% to 99%", "76% to 99%"),
        ("oxy compare", "8 fixed and 1 broke", "8 questions were fixed and 1 broke"),
        ("oxy compare", "more than noise (p = 0.039)", "p = 0.039"),
        ("-o again", "extension 305.", 'The answer is now "Please call extension 305."'),
        ("-o again", "router.examples", "a new node, `router.examples`"),
    ]
    unseen = "assert not dict(held_out).keys() & {s.input for s in mas.bank.samples.list()}"
    cells = execute([*snippets(WALKTHROUGH), unseen], tmp_path)
    for words, shown, said in claims:
        (cell,) = (cell for cell in cells if words in cell.source)
        assert shown in " ".join(text_of(cell).split())
        assert said in " ".join(WALKTHROUGH.read_text().split())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    prose = re.sub(r"(?s)```.*?```", "", page.read_text())
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            if linked.name == "reference-python.md":  # the site gives each name a heading
                headings += re.findall(r"`(\w+)`", linked.read_text())
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


def test_the_reference_is_current():
    assert reference.PAGE.read_text() == reference.page(), "Run: python -m scripts.reference"


def without_help(command):
    command.format_help()  # a stray % in a help text raises only here
    for action in command._actions:
        if isinstance(action, argparse._SubParsersAction):
            for subparser in action.choices.values():
                yield from without_help(subparser)
        elif not action.help:
            yield f"{command.prog} {action.dest}"


def test_every_flag_and_argument_has_help():
    magics = [magic.parser() for magic in COMMANDS.values()]
    assert [name for each in (parser(), *magics) for name in without_help(each)] == []


def has_docstring(value):
    text = inspect.cleandoc(value.__doc__ or "")
    is_automatic = text.startswith(f"{getattr(value, '__name__', '')}(")  # as a dataclass's is
    return bool(text) and not is_automatic


def test_every_public_name_and_member_has_a_docstring():
    named = {name: v for values in public.public_names().values() for name, v in values.items()}
    listed = named | public.results()
    for name, cls in list(listed.items()):
        for member in public.member_names(cls, {*named.values()}) if isinstance(cls, type) else ():
            listed[f"{name}.{member}"] = getattr(cls, member)
    assert [name for name, value in listed.items() if not has_docstring(value)] == []


def test_the_readme_leads_to_every_page():
    readme, *pages = PAGES
    assert [page.name for page in pages if f"(docs/{page.name}" not in readme.read_text()] == []


def test_every_extra_is_listed():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    listed = re.findall(r"^\| `([\w-]+)` \|", (ROOT / "docs/install.md").read_text(), re.MULTILINE)
    assert set(listed) == extras.keys() - {"all", "dev", "docs"}
