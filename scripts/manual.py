"""Builds the manual as a site, under _site or the folder given. Run: python -m scripts.manual

Any warning, such as a broken link or anchor, fails the build. docs/site has the settings.
"""

import sys
from pathlib import Path

from sphinx.cmd.build import build_main

ROOT = Path(__file__).parents[1]
# Every page is read afresh, since Sphinx would not repeat a warning for an unchanged page.
STRICT = ["--fail-on-warning", "--fresh-env", "--quiet"]

if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve() if len(sys.argv) > 1 else ROOT / "_site"
    places = ["--conf-dir", ROOT / "docs/site", "--doctree-dir", folder / "doctrees"]
    if status := build_main([*STRICT, *map(str, [*places, ROOT, folder / "html"])]):
        sys.exit(status)
    print(f"Open {(folder / 'html/index.html').as_uri()}")
