import io
import os
import random
import re
import struct
import tracemalloc
import zlib

import pytest
from PIL import Image
from pypdf import PdfWriter

from reprise.actors import media
from reprise.actors.runtime.errors import Refused
from reprise.actors.tools.attachments import MAX_TEXT_BYTES, attach


def picture(size, format="PNG", mode="RGB", **options):
    Image.new(mode, size).save(out := io.BytesIO(), format, **options)
    return out.getvalue()


def bomb():
    """A small PNG whose header claims 144 million pixels."""
    data = picture((1, 1))
    header = b"IHDR" + struct.pack(">II", 12_000, 12_000) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


def pdf(pages, password=None):
    writer = PdfWriter()
    for _ in range(pages):
        writer.add_blank_page(10, 10)
    if password:
        writer.encrypt(password)
    writer.write(out := io.BytesIO())
    return out.getvalue()


async def test_pages_stay_under_the_limit_and_miss_nothing(bench):
    lines = [f"line {n}\u2028\x85\x0c." for n in range(300)]
    bench.put("f", "\n".join(lines))
    bench.max_chars, offset, seen = 1500, 1, []
    while offset:
        page = await bench.text("read_file", path="f", offset=offset)
        assert len(page) <= bench.max_chars
        seen += re.findall(r"(?m)^\d+\t(.*)$", page)
        offset = (more := re.search(r"of 300. For more, use offset=(\d+)", page)) and int(more[1])
    assert seen == lines
    assert await bench.error("read_file", path="f", offset=301) == "f has only 300 lines."


async def test_a_huge_line_is_cut_in_bounded_memory(bench):
    bench.put("f", b"x" * 40_000_000 + b"\r\nend")
    tracemalloc.start()
    try:
        page = await bench.text("read_file", path="f")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    note = "[… 39,998,000 more characters; limit=1 shows more of one line]"
    assert page == f"1\t{'x' * 2000}{note}\n2\tend"
    assert peak < 20_000_000
    assert 40_000 < len(await bench.text("read_file", path="f", limit=1)) <= bench.max_chars


async def test_what_is_not_a_text_file_is_named(bench):
    bench.put("main.py")
    bench.put("blob", bytes(2048))
    os.mkfifo(bench.folder / "pipe")
    assert await bench.text("read_file", path="main.py") == "main.py is empty."
    assert "main.py (0 bytes)" in await bench.text("read_file", path=".")
    assert await bench.error("read_file", path="blob") == "blob is a binary file of 2 KB, not text."
    assert "Did you mean main.py?" in await bench.error("read_file", path="mian.py")
    for tool, more in (("read_file", {}), ("grep", {"pattern": "x"})):
        for name in ("pipe", "/dev/zero"):
            assert "pipe, socket or device" in await bench.error(tool, path=name, **more)


async def test_a_name_with_invalid_bytes_can_be_listed_and_read(bench):
    bench.put(os.fsdecode(b"a\xff\n"), "inside")
    assert await bench.text("ls") == r"a\xff\x0a (6 bytes)"
    assert await bench.text("glob", pattern="a*") == r"a\xff\x0a"
    plan = await bench.plan("read_file", path=r"a\xff\x0a")
    assert plan.action.model_dump_json()
    assert (await plan.run()).text == "1\tinside"
    assert "not valid Unicode" in await bench.error("delete", path=r"a\xff\x0a")


async def test_mounted_paths_need_no_approval(bench):
    bench.put("../mounted/j1.log", "hello")
    for tool, arguments, said in [
        ("read_file", {"path": "/background_jobs/j1.log"}, "1\thello"),
        ("ls", {"path": "/background_jobs"}, "j1.log (5 bytes)"),
        ("glob", {"pattern": "/background_jobs/*.log"}, "/background_jobs/j1.log"),
        ("grep", {"path": "/background_jobs", "pattern": "h"}, "/background_jobs/j1.log:1:hello"),
    ]:
        plan = await bench.plan(tool, **arguments)
        assert (plan.action.paths, (await plan.run()).text) == ((), said)


async def test_images_and_pdfs_are_known_by_content_and_sent_as_they_are(bench):
    for data, mime in ((picture((3, 2)), "image/png"), (pdf(2), "application/pdf")):
        bench.put("misnamed.txt", data)
        output = await bench.run("read_file", path="misnamed.txt")
        assert [(one.mime, output.blobs[one.blob]) for one in output.media] == [(mime, data)]


def attached_image(bench, data):
    bench.put("image", data)
    attached = attach(bench.folder, ["image"])
    return Image.open(io.BytesIO(attached.blobs[attached.media[0].blob]))


def test_images_are_shrunk_turned_and_converted(bench):
    assert attached_image(bench, picture((9000, 90))).size == (2000, 20)
    assert attached_image(bench, picture((4, 4), "BMP")).format == "PNG"
    assert attached_image(bench, picture((4, 4), "JPEG", "CMYK")).mode == "RGB"
    exif = Image.Exif()
    exif[0x0112] = 6
    assert attached_image(bench, picture((40, 20), "JPEG", exif=exif)).size == (20, 40)
    noise = Image.frombytes("RGB", (1200, 1200), random.Random(0).randbytes(1200 * 1200 * 3))
    noise.save(out := io.BytesIO(), "PNG", compress_level=0)
    assert attached_image(bench, out.getvalue()).fp.seek(0, 2) <= media.MAX_IMAGE_BYTES < out.tell()


def test_text_and_folders_are_attached(bench):
    bench.put("d/notes", "é\r\n".encode("utf-16"))
    texts = attach(bench.folder, ["d/notes", "d", "d/notes"]).texts
    assert [(one.name, one.text) for one in texts] == [
        ("d/notes", "é\n"),
        ("d/", "notes (8 bytes)"),
    ]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (bomb, "more than 100 million pixels"),
        (lambda: picture((300, 300))[:-100], "damaged image"),
        (lambda: pdf(1)[:200], "damaged PDF"),
        (lambda: pdf(101), "101 pages"),
        (lambda: pdf(1, "secret"), "encrypted"),
        (lambda: b"%PDF-" + bytes(media.MAX_PDF_BYTES), "at most 10.0 MB"),
        (lambda: bytes(10), "not text, an image or a PDF"),
        (lambda: b"x" * (MAX_TEXT_BYTES + 1), "over 2.0 MB"),
    ],
)
def test_what_cannot_be_attached_says_why(bench, make, message):
    bench.put("f", make())
    with pytest.raises(Refused, match=f"cannot attach: f .*{message}"):
        attach(bench.folder, ["f"])


@pytest.mark.parametrize("kind", ["GIF", "TIFF"])
async def test_a_first_frame_is_not_passed_off_as_the_whole(bench, kind):
    first, second = (Image.new("RGB", (4, 4), colour) for colour in ("red", "blue"))
    first.save(bench.folder / "f", kind, save_all=True, append_images=[second])
    assert "more frames or pages than this first one" in await bench.text("read_file", path="f")
