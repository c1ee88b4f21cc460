"""The run's widget under load, in JupyterLab and Chromium.

Run: python -m benchmarks.browser [live] [overhead]
"""

import argparse
import itertools
import json
import os
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

from playwright.sync_api import Browser, expect

from tests.support.lab import Notebook, Server, Widget, chromium

NODES = 20_001
PAUSES_AT = (2_000, 5_000, 8_000, 11_000, 14_000)
PAIRS = 5

SETUP = """%load_ext oxynb
import asyncio, json, pathlib, oxynb
from oxynb import Agent, FunctionLLM, Tool, ToolCall, Workflow

async def wait(seconds: float) -> str:
    await asyncio.sleep(seconds)
    return "rested"

async def script(messages, tools):
    return "finished" if messages[-1]["role"] == "tool" else ToolCall("wait", {"seconds": 0.04})

async def crowd(ctx, input):
    async def lane(first):
        for number in range(first, 5_000, 10):
            await ctx.call("worker", f"Item {number}")
    await ctx.gather(lane(first) for first in range(10))

async def chain(ctx, input):
    for _ in range(1_000):
        await ctx.call("wait", seconds=0.005)

def tell(value):
    pathlib.Path("part").write_text(json.dumps(value))
    pathlib.Path("part").rename("told")

mas = oxynb.current()
mas.add(
    Tool(wait), FunctionLLM("default", script), Agent("worker", uses=["wait"]),
    Workflow("crowd", crowd, uses=["worker"]), Workflow("chain", chain, uses=["wait"]),
)"""

# Timed in the page, whose clock is the kernel's too, so that Playwright's own delays stay out.
_PAUSE = """async (root, calls) => {
    const text = (selector) => root.querySelector(selector).textContent;
    const frame = () => new Promise(requestAnimationFrame);
    while (parseInt(text(".oxy-facts").replace(",", "")) < calls) await frame();
    const clicked = Date.now();
    root.querySelector(".oxy-main-control button").click();
    const status = () => text(".oxy-header [role=status]");
    while (!/paused|done/.test(status())) await frame();
    const seen = Date.now();
    await new Promise((rested) => setTimeout(rested, 1500));
    root.querySelector(".oxy-footer > button:last-child").click();  // Resume all
    while (/paused/.test(status())) await frame();
    return [clicked, seen];
}"""
_COUNT_FRAMES = """() => {
    const times = (window.frameTimes = []);
    const tick = (time) => (times.push(time), times === frameTimes && requestAnimationFrame(tick));
    requestAnimationFrame(tick);
}"""


def report(text: str) -> None:
    print(f"{text} (load {os.getloadavg()[0]:.1f})", flush=True)


def told(nb: Notebook) -> Any:
    while not (file := nb.folder / "told").exists():
        time.sleep(0.1)
    value = json.loads(file.read_text())
    file.unlink()
    return value


def pan(nb: Notebook, widget: Widget, when: str) -> None:
    """Drag the graph up and down with the mouse, for two seconds."""
    canvas, mouse = widget.tree("Call graph"), nb.page.mouse
    box, calls = canvas.bounding_box(), widget.root.locator(".oxy-facts").inner_text()
    mouse.move(box["x"] + 6, box["y"] + 20)
    mouse.down()
    nb.page.evaluate(_COUNT_FRAMES)
    until = time.monotonic() + 2
    while time.monotonic() < until:
        for down in (620, 20):
            mouse.move(box["x"] + 6, box["y"] + down, steps=15)
    times = nb.page.evaluate("() => { const times = frameTimes; frameTimes = []; return times }")
    mouse.up()
    rate = 1000 * (len(times) - 1) / (times[-1] - times[0])
    longest = max(after - before for before, after in itertools.pairwise(times))
    report(
        f"Panning {when}, from {calls}: {rate:.0f} frames a second, the longest {longest:.0f} ms"
    )


def live(server: Server, browser: Browser) -> None:
    starts = "tell([d.start for n in run.nodes for d in n.delays if d.reason == 'paused'])"
    nb = Notebook(server, browser, [SETUP + "\ntell(0)", "%oxy run crowd -o run", starts])
    nb.run(0)
    told(nb)
    nb.save()
    before, widget, clicks = nb.file.stat().st_size, nb.widget(1), []
    nb.run(1)
    expect(widget.status).to_have_text("running")
    for calls in PAUSES_AT:
        clicks.append(widget.root.evaluate(_PAUSE, calls))
    pan(nb, widget, "while it runs")
    expect(widget.status).to_have_text("done", timeout=120_000)
    nb.run(2)
    stops = [1000 * start for start in told(nb)]
    pan(nb, widget, "once it has ended")
    stopped = [round(min(at for at in stops if at >= click) - click) for click, _ in clicks]
    shown = [seen - click for click, seen in clicks]
    report(f"From a click on Pause, in ms: {stopped} until a call stops, {shown} until that shows")

    found = {}
    for word in ("done", "running", "rested", "finished"):
        widget.searchbox("Search").fill(word)
        found[word] = widget.root.locator(".oxy-search [role=status]").inner_text()
    wanted = {"done": NODES, "running": 0, "rested": 5_000, "finished": 10_000}
    assert {word: int(text.replace(",", "")) for word, text in found.items()} == wanted, found
    report(f"No update was lost: the page finds {found}")
    nb.save()
    report(f"The saved notebook grew by {(nb.file.stat().st_size - before) / 1000:.0f} kB")
    nb.context.close()


def overhead(server: Server, browser: Browser) -> None:
    took = "\ntell(run.ended - run.started)"
    cells = [SETUP + "\ntell(0)", f"run = mas.run('chain'){took}", f"%oxy run chain -o run{took}"]
    nb = Notebook(server, browser, cells, height=1600)
    nb.run(0)
    told(nb)
    seconds: dict[int, list[float]] = {1: [], 2: []}
    for _ in range(PAIRS):
        for cell, times in seconds.items():
            nb.run(cell)
            times.append(told(nb))
        expect(nb.widget(2).status).to_have_text("done")
        expect(nb.widget(2).status).to_be_in_viewport()
    for title, pick in (("median", statistics.median), ("best", min)):
        bare, watched = map(pick, seconds.values())
        report(
            f"1,000 calls of 5 ms, {title} of {PAIRS}: {bare:.2f} s with no widget, "
            f"{watched:.2f} s with one, {watched / bare - 1:+.1%}"
        )
    nb.context.close()


def main() -> None:
    parts = {"live": live, "overhead": overhead}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        server = Server(Path(scratch))
        try:
            for name in args.parts:
                parts[name](server, browser)
                server.end_kernels()
        finally:
            server.stop()


if __name__ == "__main__":
    main()
