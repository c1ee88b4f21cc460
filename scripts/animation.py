"""Records the README's animation from the real product. Run: python -m scripts.animation

Each frame is a screenshot of JupyterLab. Only the pointer and the caption are drawn in.
"""

import io
import tempfile
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont
from playwright.sync_api import Locator, expect

from tests.support.lab import Notebook, Server, chromium
from tests.support.needs import ROOT

TARGET = ROOT / "docs/images/pause-edit-fork.gif"
HEIGHT, BAND, GLIDE = 530, 44, 7
STEPS = ("1  Pause at a call", "2  Edit it, and resume", "3  Fork the finished run")
ARROW = ((0, 0), (0, 19), (5, 15), (8, 22), (11, 21), (8, 14), (14, 14))
CELLS = [
    '''%%capture
%load_ext oxynb
import oxynb

def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b

def multiply(a: int, b: int) -> int:
    """Multiply two numbers."""
    return a * b

oxynb.current().add(oxynb.Tool(add), oxynb.Tool(multiply))
%oxy agent calc --uses add multiply''',
    "%%oxy run calc --break add\nWhat is 17 + 25? Then multiply that by 2.",
]


class Film:
    def __init__(self, nb: Notebook) -> None:
        self.page, box = nb.page, nb.cell(1).locator(".jp-InputArea-editor").bounding_box()
        self.clip = {"x": box["x"] - 8, "y": box["y"] - 8, "width": box["width"] + 16}
        self.frames: list[tuple[Image.Image, int]] = []
        self.pointer, self.step = (420.0, 120.0), 0

    def hold(self, milliseconds: int) -> None:
        self.page.wait_for_timeout(300)  # for transitions to end
        shot = self.page.screenshot(clip={**self.clip, "height": HEIGHT})
        self.screen = Image.open(io.BytesIO(shot)).convert("RGB")
        self._add_frame(milliseconds)

    def click(self, control: Locator) -> None:
        expect(control).to_be_visible()
        box, (x, y) = control.bounding_box(), self.pointer
        to_x = box["x"] + min(box["width"] / 2, 60) - self.clip["x"]
        to_y = box["y"] + box["height"] / 2 - self.clip["y"]
        for n in range(1, GLIDE + 1):
            share = 1 - (1 - n / GLIDE) ** 2
            self.pointer = (x + (to_x - x) * share, y + (to_y - y) * share)
            self._add_frame(300 if n == GLIDE else 50)
        control.click()

    def type(self, field: Locator, text: str) -> None:
        self.click(field)
        field.select_text()
        for character in text:
            self.hold(200)
            field.press(character)
        self.hold(900)

    def _add_frame(self, milliseconds: int) -> None:
        width = self.screen.width
        frame = Image.new("RGB", (width, BAND + HEIGHT), "#eceff1")
        frame.paste(self.screen, (0, BAND))
        pen, third = ImageDraw.Draw(frame), width / len(STEPS)
        pen.rectangle((self.step * third, 0, (self.step + 1) * third, BAND - 1), "#1565c0")
        for n, caption in enumerate(STEPS):
            ink, font = "white" if n == self.step else "#546e7a", ImageFont.load_default(18)
            pen.text(((n + 0.5) * third, BAND / 2), caption, ink, font, anchor="mm")
        x, y = self.pointer
        pen.polygon([(x + dx, y + BAND + dy) for dx, dy in ARROW], "black", "white")
        self.frames.append((frame, milliseconds))

    def save(self, path: Path) -> None:
        frames, durations = zip(*self.frames, strict=True)
        first, *rest = (frame.quantize(255) for frame in frames)
        first.save(path, save_all=True, append_images=rest, duration=durations, loop=0)


def record(nb: Notebook) -> Film:
    nb.page.add_style_tag(
        content=".jp-cell-toolbar {display: none} .jp-Cell {outline: 0 !important}"
    )
    nb.run(0)
    nb.run(1)
    run = nb.widget(1)
    run.expect_pause("add")
    film = Film(nb)
    film.hold(2200)

    film.step = 1
    film.type(run.textbox("b"), "100")
    film.click(run.button("Resume"))
    expect(run.answer).to_contain_text("gives 234")
    film.hold(2600)

    film.step = 2
    film.click(run.node("add"))
    film.hold(700)
    film.click(run.button("Fork here"))
    film.hold(600)
    film.click(run.radio("Supply output"))
    film.hold(400)
    film.type(run.textbox("Output"), "7")
    film.click(run.button("Start fork"))
    expect(run.answer).to_contain_text("gives 14")
    film.hold(4000)
    return film


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        server = Server(Path(scratch))
        try:
            record(Notebook(server, browser, CELLS, width=1130, height=1400)).save(TARGET)
        finally:
            server.stop()
    print(f"{TARGET.name}: {TARGET.stat().st_size:,} bytes")
