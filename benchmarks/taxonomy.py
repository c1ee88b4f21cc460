"""One agent for each category of Google's product taxonomy: building, routing, and the graph.

Run: python -m benchmarks.taxonomy --data DIR [routing] [graph]
The folder holds taxonomy.en-US.txt.
"""

import argparse
import asyncio
import os
import random
import resource
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from oxynb import MAS, FunctionLLM, LLMRequest, Run
from oxynb.flows.hierarchy import STAY, hierarchy
from oxynb.flows.taxonomy import SEPARATOR, read_taxonomy

ITEMS = 1_000
TRIES = 3

# Timed in the page, from the command that runs the cell to a frame after the cards are there.
_OPEN = """async (index) => {
    const frame = () => new Promise(requestAnimationFrame);
    const notebook = jupyterapp.shell.currentWidget.content;
    notebook.activeCellIndex = index;
    const began = performance.now();
    jupyterapp.commands.execute("notebook:run-cell");
    while (!notebook.widgets[index].node.querySelector(".oxy .oxy-card")) await frame();
    await frame();
    return (performance.now() - began) / 1000;
}"""


def report(text: str) -> None:
    print(f"{text} (load {os.getloadavg()[0]:.1f})", flush=True)


def in_seconds(times: list[float]) -> str:
    return ", ".join(f"{seconds:.2f}" for seconds in times) + " s"


def routing(file: Path) -> None:
    paths = random.Random(0).sample(list(read_taxonomy(file)), ITEMS)
    wanted = {f"Item {number}": path for number, path in enumerate(paths)}

    async def script(messages: list[Any], tools: list[Any], request: LLMRequest) -> str:
        """It knows where each item belongs, and reads from the prompt how far that has come."""
        await asyncio.sleep(0.05)
        path, prompt = wanted[messages[-1]["content"]], messages[0]["content"]
        within = prompt.partition("It is in ")[2].partition(". The choices")[0]
        return (*path, STAY)[len(within.split(SEPARATOR)) if within else 0]

    builds = []
    for _ in range(TRIES):
        began = time.perf_counter()
        mas = MAS(FunctionLLM("default", script), *(agents := hierarchy(file)))
        builds.append(time.perf_counter() - began)
    report(f"Built {len(agents):,} agents in {in_seconds(builds)}")

    async def route() -> list[Run]:
        return await asyncio.gather(*(mas.arun("taxonomy", item) for item in wanted))

    began, processor = time.perf_counter(), time.process_time()
    runs = asyncio.run(route())
    took, worked = time.perf_counter() - began, time.process_time() - processor
    assert [run.output for run in runs] == [SEPARATOR.join(path) for path in paths]
    calls = sum(len(run.nodes) for run in runs)
    report(f"Routed {ITEMS:,} items at once, in {calls:,} calls: {took:.2f} s, {worked:.2f} of CPU")
    unit = 1 if sys.platform == "darwin" else 1024
    report(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6:.0f} MB")


def graph(file: Path) -> None:
    # Imported here, to keep Playwright out of the memory that routing measures.
    from playwright.sync_api import expect

    from tests.support.lab import Notebook, Server, chromium

    define = f'%load_ext oxynb\n%oxy hierarchy shop "{file.resolve()}"'
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        server = Server(Path(scratch))
        try:
            nb = Notebook(server, browser, [define, *["%oxy graph"] * TRIES], height=2400)
            nb.run(0)
            expect(nb.output(0)).to_contain_text("categories", timeout=60_000)
            times = [nb.page.evaluate(_OPEN, index + 1) for index in range(TRIES)]
            report(f"%oxy graph opened in {in_seconds(times)}")
            widget = nb.widget(1)
            expect(widget.root.locator("[aria-expanded=true]")).to_have_count(1)
            began = time.perf_counter()
            widget.searchbox("Search").fill("Electric Guitars")
            widget.searchbox("Search").press("Enter")
            expect(widget.node("shop > Arts .* > Electric Guitars")).to_be_in_viewport()
            report(f"A search led to a folded category in {time.perf_counter() - began:.2f} s")
        finally:
            server.stop()


def main() -> None:
    parts = {"routing": routing, "graph": graph}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, metavar="DIR")
    parser.add_argument("parts", nargs="*", default=list(parts))
    args = parser.parse_args()
    for name in args.parts:
        parts[name](args.data / "taxonomy.en-US.txt")


if __name__ == "__main__":
    main()
