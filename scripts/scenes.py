"""Takes the pictures of the README and the walkthrough. Run: python -m scripts.scenes

The names of scenes may follow. The one of the local model downloads that model.
"""

import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from playwright.sync_api import expect

from benchmarks.tool_calling import MODEL
from tests.support.kernels import quickstart
from tests.support.lab import Notebook, Server, Widget, chromium
from tests.support.needs import ROOT
from tests.support.real_model import gguf
from tests.support.shop_server import ShopServer

Open = Callable[[list[str]], Notebook]
Pictures = Iterator[tuple[str, Widget]]
SLOW_MS = 600_000

LANGGRAPH = """%load_ext oxynb
import sys; sys.path.append({root!r})
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from tests.support.frameworks import PROMPT, Shop
model = ChatOpenAI(model="scripted", base_url="{url}", api_key="none")
agent = create_agent(model, Shop().tools, system_prompt=PROMPT, name="clerk")"""
WATCH = '%%oxy watch --break order\nagent.invoke({"messages": [("user", "I want lamp")]})'


def framework(open_notebook: Open) -> Pictures:
    with ShopServer() as model:
        nb = open_notebook([LANGGRAPH.format(root=str(ROOT), url=model.url), WATCH])
        nb.run_all()
        nb.widget(1).expect_pause("order")
        yield "framework", nb.widget(1)
        nb.widget(1).button("Stop").click()


def local_model(open_notebook: Open) -> Pictures:
    line = f"%oxy llm default --local {gguf(MODEL)}"
    code = [cell.source for cell in quickstart().cells if cell.cell_type == "code"]
    last = next(n for n, source in enumerate(code) if source.startswith("%%oxy run"))
    nb = open_notebook([line if "--local" in each else each for each in code[: last + 1]])
    nb.run_all()
    expect(nb.widget(last).status).to_have_text("done", timeout=SLOW_MS)
    nb.widget(last).node("default").first.click()
    yield "local-model", nb.widget(last)


def walkthrough(open_notebook: Open) -> Pictures:
    page = (ROOT / "docs/walkthrough.md").read_text(encoding="utf-8")
    cells = [each.strip() for each in re.findall(r"(?s)```python\n(.*?)```", page)]
    nb = open_notebook(cells)
    for index, cell in enumerate(cells):
        nb.run(index)
        expect(nb.prompt(index)).to_have_text(f"[{index + 1}]:", timeout=SLOW_MS)
        for magic, name in (("%oxy blame", "blame"), ("%oxy evolve", "proposal")):
            if magic in cell:
                yield f"walkthrough-{name}", nb.widget(index)


def main(scenes: list[Callable[[Open], Pictures]]) -> None:
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        server = Server(Path(scratch))
        try:
            for scene in scenes:
                for name, widget in scene(
                    lambda cells: Notebook(server, browser, cells, width=1200, height=9000)
                ):
                    widget.root.page.mouse.move(0, 0)
                    widget.root.page.wait_for_timeout(1_500)  # for its panels to load
                    widget.root.screenshot(path=ROOT / f"docs/images/{name}.png")
        finally:
            server.stop()


if __name__ == "__main__":
    every = {scene.__name__: scene for scene in (framework, local_model, walkthrough)}
    main([every[name] for name in sys.argv[1:] or every])
