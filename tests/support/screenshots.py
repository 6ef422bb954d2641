"""Takes the manual's pictures again: `python -m tests.support.screenshots`.

It drives the installed command through real tasks with a scripted model, and draws what the
terminal shows. It needs bubblewrap and the DejaVu fonts.
"""

import tempfile
from contextlib import closing
from functools import cache
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from tests.support import walkthroughs
from tests.support.model_server import ModelServer
from tests.support.product import Product
from tests.support.sandbox_trial import await_trial

DOCS = Path(__file__).parents[2] / "docs"
FONT_PX = 18
CELL_WIDTH_PX, CELL_HEIGHT_PX = 11, 21
MARGIN_PX = 16
FOREGROUND, BACKGROUND = "#e4e4e7", "#18181d"
COLOURS = 64  # a palette makes the file several times smaller


@cache
def _font(bold, italic):
    style = ("Bold" if bold else "") + ("Oblique" if italic else "")
    return ImageFont.truetype(f"DejaVuSansMono-{style}".rstrip("-") + ".ttf", FONT_PX)


def _colours(cell):
    ink = FOREGROUND if cell.fg == "default" else f"#{cell.fg}"
    paper = BACKGROUND if cell.bg == "default" else f"#{cell.bg}"
    return (paper, ink) if cell.reverse else (ink, paper)


def picture(terminal):
    """Draw the cells of a pyte screen, with its cursor."""
    width, height = terminal.columns * CELL_WIDTH_PX, terminal.lines * CELL_HEIGHT_PX
    image = Image.new("RGB", (width + 2 * MARGIN_PX, height + 2 * MARGIN_PX), BACKGROUND)
    draw, cursor = ImageDraw.Draw(image), terminal.cursor
    for row in range(terminal.lines):
        for column in range(terminal.columns):
            cell = terminal.buffer[row][column]
            if (row, column) == (cursor.y, cursor.x) and not cursor.hidden:
                cell = cell._replace(reverse=True)
            ink, paper = _colours(cell)
            x, y = MARGIN_PX + column * CELL_WIDTH_PX, MARGIN_PX + row * CELL_HEIGHT_PX
            draw.rectangle((x, y, x + CELL_WIDTH_PX - 1, y + CELL_HEIGHT_PX - 1), paper)
            draw.text((x, y), cell.data, ink, _font(cell.bold, cell.italics))
    return image.quantize(COLOURS, Image.Quantize.FASTOCTREE)


def _save(name, screen):
    picture(screen.terminal).save(DOCS / f"{name}.png", optimize=True)
    print(f"{name}.png\n{screen.text}")


def main():
    for walkthrough in (walkthroughs.first_task, walkthroughs.everyday_work):
        with (
            tempfile.TemporaryDirectory() as root,
            closing(ModelServer()) as model,
            closing(Product(root, model)) as product,
        ):
            await_trial(product)
            walkthrough(product, model, _save)


if __name__ == "__main__":
    main()
