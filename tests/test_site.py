import json
import subprocess
import sys
from html.parser import HTMLParser
from urllib.parse import unquote, urlsplit

from scripts import public
from tests.support.needs import ROOT


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.ids, self.links = set(), []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        values = dict(attributes)
        self.ids.add(values.get("id"))
        self.links += [(tag, values[key]) for key in ("href", "src") if key in values]


def bad_links(pages):
    """Those that lead nowhere, and those that a browser would fetch from another site."""
    for path, page in pages.items():
        for tag, link in set(page.links):
            url = urlsplit(link)
            if url.scheme or url.netloc:
                is_good = tag == "a" or url.scheme == "data"
            else:
                target = (path.parent / unquote(url.path)).resolve() if url.path else path
                anchors = {"", *(pages[target].ids if target in pages else ())}
                is_good = target.is_file() and unquote(url.fragment) in anchors
            if not is_good:
                yield f"{path.name}: {link}"


def public_ids():
    modules = public.public_names()
    named = {f"{home}.{name}": v for home, values in modules.items() for name, v in values.items()}
    results = {f"{cls.__module__}.{name}": cls for name, cls in public.results().items()}
    for name, value in (named | results).items():
        yield name
        if isinstance(value, type):
            yield from (f"{name}.{each}" for each in public.member_names(value, {*named.values()}))


def test_the_site_is_whole_and_searchable_and_needs_no_network(tmp_path):
    command = [sys.executable, "-m", "scripts.manual", tmp_path]
    built = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr

    site = (tmp_path / "html").resolve()
    pages = {path: Page(path) for path in site.rglob("*.html")}
    assert {site / "index.html", site / "notebooks/01_quickstart.html"} <= pages.keys()
    assert sorted(bad_links(pages)) == []

    script = (site / "searchindex.js").read_text(encoding="utf-8")
    index = json.loads(script.removeprefix("Search.setIndex(").removesuffix(")"))
    assert index["docnames"].index("docs/concepts") in index["terms"]["timeout"]

    absent = set(public_ids()) - pages[site / "docs/reference-python.html"].ids
    assert absent == set(), "Add each new name to its group in docs/reference-python.md"
