"""Sphinx's settings. The source folder is the repository, so links work as they do on GitHub."""

import shutil
from pathlib import Path

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx

import oxynb
from docs.site import api
from docs.site.lexer import CellLexer

NAVIGATION = {
    "Start": "install concepts walkthrough course teaching",
    "Build": "magics python components models local tools flows teams patterns guards",
    "Debug": "debugger blame frameworks testing",
    "Improve": "bank importing labelling learning data evolution finetuning",
    "Ship": "shipping sharing",
    "Scale": "performance scale",
    "Look up": "reference-magics reference-python limits safety origins",
    "Join in": "architecture contributing",
}

project = "oxynb"
release = oxynb.__version__
language = "en"
root_doc = "README"
include_patterns = ["README.md", "docs/*.md", "notebooks/*.ipynb"]
exclude_patterns = [".*", "**/.*", "js", "_site"]  # so that Sphinx does not even walk them
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx_copybutton"]
smartquotes = False  # they would turn a flag's two hyphens into a dash

myst_heading_anchors = 6
nb_execution_mode = "off"  # the lessons are saved with their output
nb_ipywidgets_js = {}  # which would come from a CDN
nb_merge_streams = True

default_role = "literal"  # docstrings mark code as Markdown does
add_module_names = False
toc_object_entries = False
python_maximum_signature_line_length = 88

html_theme = "furo"
pygments_dark_style = "github-dark"
html_title = "oxynb"
html_static_path = ["static"]
html_css_files = ["style.css"]
html_search_scorer = str(Path(__file__).with_name("scorer.js"))
html_copy_source = False
html_show_copyright = False
html_use_index = False
html_domain_indices = False


def toctree(pages: list[str], option: str) -> str:
    return "\n".join(["\n\n```{toctree}", ":hidden:", option, *pages, "```\n"])


def add_navigation(app: Sphinx, page: str, source: list[str]) -> None:
    """It is added here, since GitHub would show it as code."""
    if page == root_doc:
        for group, names in NAVIGATION.items():
            source[0] += toctree([f"docs/{name}" for name in names.split()], f":caption: {group}")
    elif page == "docs/course":
        source[0] += toctree(["/notebooks/*"], ":glob:")


def offer_lesson(app: Sphinx, doctree: nodes.document) -> None:
    """A lesson's page cannot be run, so a link to its file follows its title."""
    if app.env.docname.startswith("notebooks/"):
        link = addnodes.download_reference(reftarget=f"/{app.env.docname}.ipynb")
        link += nodes.inline(text="Download this lesson")
        note = nodes.paragraph(
            "", "", link, nodes.Text(" to run it. This page shows saved output.")
        )
        next(doctree.findall(nodes.section)).insert(1, note)


def add_index_page(app: Sphinx, error: Exception | None) -> None:
    if not error:
        shutil.copyfile(Path(app.outdir, "README.html"), Path(app.outdir, "index.html"))


def setup(app: Sphinx) -> None:
    app.connect("source-read", add_navigation)
    app.connect("source-read", api.add_entries)
    app.connect("autodoc-process-docstring", api.escape_docstring)
    app.connect("autodoc-process-signature", api.tidy_signature)
    app.connect("doctree-read", offer_lesson, priority=100)  # before Sphinx collects downloads
    app.connect("build-finished", add_index_page)
    for name in ("python", "ipython3"):
        app.add_lexer(name, CellLexer)
