"""A QR code as lines of text."""

import segno

_BLOCKS = "█▀▄ "  # by which of a cell's two modules are dark


def qr_lines(text: str) -> list[str]:
    """To be drawn in white on black. Each line holds two rows of modules."""
    rows = [list(row) for row in segno.make_qr(text, error="L").matrix_iter(border=2)]
    rows.append([1] * len(rows))  # their number is odd
    return [
        "".join(_BLOCKS[2 * top + bottom] for top, bottom in zip(*pair, strict=True))
        for pair in zip(rows[::2], rows[1::2], strict=True)
    ]
