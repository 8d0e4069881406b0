"""Drives saltdeck in an emulated terminal and draws its cells as pictures. Run it through scripts/screenshots."""

import fcntl
import os
import pty
import select
import struct
import subprocess
import sys
import tempfile
import termios
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pyte
from PIL import Image, ImageDraw, ImageFont

CELL_WIDTH, CELL_HEIGHT, MARGIN = 9, 19, 8
FONTS = {bold: ImageFont.truetype(f"DejaVuSansMono{'-Bold' if bold else ''}.ttf", 15) for bold in (False, True)}
PATIENCE = 120
# The smallest window that the console is made for.
COLUMNS, ROWS = 80, 24
ESC = "\x1b"
# A terminal draws these itself, so that they join from cell to cell. Each has arms to the left, right, up or down.
LINES = {"─": "lr", "│": "ud", "├": "udr", "┤": "udl", "┬": "lrd", "┴": "lru", "┼": "lrud", "┃": "ud"}
CORNERS = {"╭": (1, 1), "╮": (-1, 1), "╰": (1, -1), "╯": (-1, -1)}


class Console:
    def __init__(self, terminal: int) -> None:
        self.terminal = terminal
        self.screen = pyte.Screen(COLUMNS, ROWS)
        self.stream = pyte.ByteStream(self.screen)
        self.frames: list[tuple[Image.Image, int]] = []

    def read(self, seconds: float) -> None:
        """Reads for that long, and on until a pause between frames."""
        end = time.monotonic() + seconds
        while True:
            if select.select([self.terminal], [], [], 0.02)[0]:
                self.stream.feed(os.read(self.terminal, 65536))
            elif time.monotonic() >= end:
                return

    def press(self, keys: str) -> "Console":
        os.write(self.terminal, keys.encode())
        self.read(0.3)
        return self

    def sees(self, text: str, filming: bool = False) -> "Console":
        return self.waits(lambda: self.shows(text), f"never saw {text!r}", filming)

    def outlasts(self, text: str) -> "Console":
        return self.waits(lambda: not self.shows(text), f"{text!r} never left")

    def shows(self, text: str) -> bool:
        return any(text in row for row in self.screen.display)

    def waits(self, is_over: Callable[[], bool], complaint: str, filming: bool = False) -> "Console":
        end = time.monotonic() + PATIENCE
        while not is_over():
            if time.monotonic() > end:
                sys.exit(f"{complaint}:\n" + "\n".join(self.screen.display))
            self.read(0.7 if filming else 0.1)
            if filming:
                self.film(300)
        return self

    def film(self, milliseconds: int) -> "Console":
        self.frames.append((self.picture(), milliseconds))
        return self

    def picture(self) -> Image.Image:
        size = (self.screen.columns * CELL_WIDTH + 2 * MARGIN, self.screen.lines * CELL_HEIGHT + 2 * MARGIN)
        image = Image.new("RGB", size, colour(self.screen.buffer[1][0].bg))
        draw = ImageDraw.Draw(image)
        for row in range(self.screen.lines):
            for column in range(self.screen.columns):
                cell = self.screen.buffer[row][column]
                front, back = (cell.bg, cell.fg) if cell.reverse else (cell.fg, cell.bg)
                x, y = MARGIN + column * CELL_WIDTH, MARGIN + row * CELL_HEIGHT
                draw.rectangle((x, y, x + CELL_WIDTH - 1, y + CELL_HEIGHT - 1), colour(back))
                draw_sign(draw, x, y, cell.data, colour(front), cell.bold)
        return image

    def save(self, path: Path) -> "Console":
        self.picture().quantize(256, Image.Quantize.FASTOCTREE).save(path, optimize=True)
        return self


def draw_sign(draw: ImageDraw.ImageDraw, x: int, y: int, sign: str, ink: str, bold: bool) -> None:
    right, bottom = x + CELL_WIDTH - 1, y + CELL_HEIGHT - 1
    centre_x, centre_y = x + CELL_WIDTH // 2, y + CELL_HEIGHT // 2
    if sign in LINES:
        ends = {"l": (x, centre_y), "r": (right, centre_y), "u": (centre_x, y), "d": (centre_x, bottom)}
        for arm in LINES[sign]:
            draw.line(((centre_x, centre_y), ends[arm]), ink, 3 if sign == "┃" else 1)
    elif sign in CORNERS:
        across, down = CORNERS[sign]
        curve = [(4, 0), (3, 0), (1, 1), (0, 3), (0, 9)]
        draw.line([(centre_x + across * dx, centre_y + down * dy) for dx, dy in curve], ink)
    elif sign == "█":
        draw.rectangle((x, y + 1, right, bottom - 1), ink)
    else:
        draw.text((x, y), sign, ink, FONTS[bold])


def colour(name: str) -> str:
    return "#1c1c1c" if name == "default" else f"#{name}"


@contextmanager
def console(binary: str, *arguments: str, **demo: str) -> Iterator[Console]:
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", ROWS, COLUMNS, 0, 0))
    with tempfile.TemporaryDirectory() as home:
        variables = {"HOME": home, "TERM": "xterm-256color", "LANG": "C.UTF-8"}
        variables |= {f"SALTDECK_DEMO_{name.upper()}": value for name, value in demo.items()}
        command = [binary, "--demo", *arguments]
        with subprocess.Popen(
            command, stdin=theirs, stdout=theirs, stderr=theirs, env=variables, start_new_session=True
        ) as child:
            try:
                yield Console(ours).sees("bus:live")
            finally:
                child.terminate()


def stills(binary: str, out: Path) -> None:
    with console(binary, speed="5") as small:
        small.press("2").sees("done in").save(out / "run.png").press("xjj").save(out / "matrix.png")
        small.press("5").save(out / "jobs.png")
        small.press("1/G@role:web\r").save(out / "fleet.png")
        small.press("plogrotate\r").sees("apply this preview").save(out / "preview.png")
        small.press("a").sees("yes, on").save(out / "confirm.png").press(ESC)
        small.press("1").press(ESC).press(":doctor\r").sees("finding").save(out / "doctor.png")
    with console(binary, "--minions", "1000", speed="4") as large:
        large.press("3").sees("done in").sees("since last").sees("suspect").outlasts("updating")
        large.save(out / "triage.png").press("0").sees("failing, 24h")
        large.outlasts("Not current").outlasts("stale").save(out / "overview.png")
        large.press(":").sees("suspect commit").save(out / "palette.png")
    with console(binary, "--minions", "300", "--theme", "light", speed="8") as light:
        light.press("2").sees("done in").press("Mn").save(out / "map-light.png")


def animation(binary: str, out: Path) -> None:
    with console(binary, background="false", speed="6") as deck:
        deck.sees("Debian").film(1500).press("/").press("G@role:").film(700).press("web or ").film(700)
        deck.press("api*").film(1200).press("\rp").film(1200).press("\r").sees("yes, on").film(1200)
        deck.press("y").sees("apply this preview", filming=True).film(2500).press("*a").sees("yes, on").film(2000)
        deck.press("\t\t\x150\r").film(1500).press("y").sees("APPLY").sees("done in", filming=True).film(1000)
        deck.press("Mn").film(2500).press("3j").sees("suspect").film(5000)
        frames = [frame.quantize(128, Image.Quantize.FASTOCTREE) for frame, _ in deck.frames]
        durations = [milliseconds for _, milliseconds in deck.frames]
        frames[0].save(out / "tour.gif", save_all=True, append_images=frames[1:], duration=durations, loop=0)


if __name__ == "__main__":
    folder = Path(sys.argv[2])
    folder.mkdir(exist_ok=True)
    stills(sys.argv[1], folder)
    animation(sys.argv[1], folder)
