"""Takes the pictures in docs/images from the real product. Run: python -m scripts.screenshots

With a folder as its argument, it saves every view there instead, to look them over. The names
of tours may follow.
"""

import itertools
import sys
import tempfile
from pathlib import Path
from types import ModuleType

from tests.support import bank_tour, blame_tour, tour
from tests.support.lab import Notebook, Server, chromium
from tests.support.needs import ROOT

TOURS = {"debugger": tour, "bank": bank_tour, "blame": blame_tour}
WINDOWS = [("light", 1400), ("dark", 1400), ("light", 700), ("dark", 700)]
IN_DOCS = {
    "paused": WINDOWS,
    "timeline": [("dark", 1400)],
    "fork": [("light", 1400)],
    "compare": [("light", 1400)],
    "chat": [("dark", 700)],
    "approval": [("light", 1400)],
    "human": [("dark", 1400)],
    "bank": [("light", 1400)],
    "report": [("light", 1400)],
    "proposal": [("dark", 1400)],
    "overview": [("dark", 1400)],
    "annotate": [("light", 1400)],
    "review": [("dark", 1400)],
    "why": [("light", 1400)],
    "ranking": [("dark", 1400)],
}


def main(everything: Path | None, tours: list[ModuleType]) -> None:
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        server = Server(Path(scratch))
        try:
            for views, (theme, width) in itertools.product(tours, WINDOWS):
                nb = Notebook(server, browser, views.cells(), theme=theme, width=width, height=5000)
                for name, widget in views.tour(nb):
                    if everything or (theme, width) in IN_DOCS.get(name, ()):
                        nb.page.mouse.move(0, 0)
                        folder = everything or ROOT / "docs/images"
                        widget.root.screenshot(path=folder / f"{name}-{theme}-{width}.png")
                nb.context.close()
        finally:
            server.stop()


if __name__ == "__main__":
    chosen = [TOURS[name] for name in sys.argv[2:] or TOURS]
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else None, chosen)
