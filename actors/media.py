"""Images and PDFs, made acceptable on entry: one that a server refuses would spoil every later
request of its conversation."""

import io
import logging
import warnings
import zlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_SIDE_PX = 2000
MAX_IMAGE_BYTES = 3_500_000  # under 5 MB in base64
MAX_SOURCE_BYTES = 50 * 1024 * 1024
MAX_SOURCE_PX = 100_000_000
MAX_PDF_BYTES = 10 * 1024 * 1024
MAX_PDF_PAGES = 100

_SENT_AS_IS = ("PNG", "JPEG", "WEBP", "GIF")
_FORMATS = (*_SENT_AS_IS, "BMP", "TIFF")
_PNG_MARK = b"\x89PNG\r\n"
_IMAGE_MARKS = (_PNG_MARK, b"\xff\xd8\xff", b"GIF87a", b"GIF89a", b"II*\0", b"MM\0*")
_ORIENTATION = 0x0112  # the EXIF tag


class UnusableMedia(Exception):
    """A file cannot be sent to a model. The text names it, and says why."""


def is_pdf(head: bytes) -> bool:
    return head.startswith(b"%PDF-")


def is_image(head: bytes) -> bool:
    return (
        head.startswith(_IMAGE_MARKS)
        or (head.startswith(b"RIFF") and head[8:12] == b"WEBP")
        or (head.startswith(b"BM") and head[6:10] == bytes(4))
    )


def fit_pdf(data: bytes, name: str) -> tuple[bytes, str, str]:
    from pypdf import PdfReader

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    try:
        reader = PdfReader(io.BytesIO(data))
        pages = None if reader.is_encrypted else len(reader.pages)
    except Exception as error:  # a damaged file can raise nearly anything
        raise UnusableMedia(f"{name} is a damaged PDF: {error}") from None
    if pages is None:
        raise UnusableMedia(f"{name} is an encrypted PDF, which models cannot read.")
    if not 0 < pages <= MAX_PDF_PAGES:
        raise UnusableMedia(f"{name} has {pages:,} pages; a PDF may have 1 to {MAX_PDF_PAGES}.")
    return data, "application/pdf", f"a PDF of {pages} page{'s' if pages > 1 else ''}"


def fit_image(data: bytes, name: str) -> tuple[bytes, str, str]:
    from PIL import Image, ImageOps, UnidentifiedImageError

    data = _without_broken_extras(data) if data.startswith(_PNG_MARK) else data
    too_many = f"{name} has more than {MAX_SOURCE_PX // 1_000_000} million pixels."
    warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as image:
            width, height = image.size
            if width * height > MAX_SOURCE_PX:
                raise UnusableMedia(too_many)
            about = f"an image of {width}×{height} pixels"
            if getattr(image, "is_animated", False) and image.format != "MPO":
                about += ", with more frames or pages than this first one"
            if _is_acceptable(image, len(data)):
                image.load()  # finds a file that was cut short
                return data, Image.MIME[image.format or ""], about
            is_photo = image.format in ("JPEG", "MPO")
            image.draft(None, (MAX_SIDE_PX, MAX_SIDE_PX))  # a JPEG can be decoded small
            small = _shrunk(image)
            data, mime, size = _encoded(ImageOps.exif_transpose(small), is_photo)
    except UnusableMedia:
        raise
    except Image.DecompressionBombError:
        raise UnusableMedia(too_many) from None
    except Exception as error:  # as for a PDF
        reason = "" if isinstance(error, UnidentifiedImageError) else f": {error}"
        raise UnusableMedia(f"{name} is a damaged image{reason}.") from None
    return (
        data,
        mime,
        about + (f", shown at {size[0]}×{size[1]}" if size != (width, height) else ""),
    )


def _without_broken_extras(png: bytes) -> bytes:
    """Viewers skip an optional chunk, such as a colour profile, whose checksum is wrong. Pillow
    refuses the whole image."""
    kept, start = [png[:8]], 8
    while (kind := png[start + 4 : start + 8]).isalpha() and kind != b"IDAT":
        end = start + 12 + int.from_bytes(png[start : start + 4])
        is_sound = zlib.crc32(png[start + 4 : end - 4]).to_bytes(4) == png[end - 4 : end]
        if is_sound or kind[:1].isupper():
            kept.append(png[start:end])
        start = end
    return b"".join((*kept, png[start:]))


def _is_acceptable(image: "Image", size: int) -> bool:
    return (
        image.format in _SENT_AS_IS
        and size <= MAX_IMAGE_BYTES
        and max(image.size) <= MAX_SIDE_PX
        and image.mode in ("RGB", "RGBA", "L", "LA", "P", "1")
        and not getattr(image, "is_animated", False)
        and image.getexif().get(_ORIENTATION, 1) == 1
    )


def _shrunk(image: "Image") -> "Image":
    if image.mode.startswith("I"):  # 16 bits of grey, which `convert` would clip to white
        image = image.convert("I").point(lambda value: value / 256).convert("L")
    elif image.mode not in ("RGB", "RGBA", "L"):
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    image.thumbnail((MAX_SIDE_PX, MAX_SIDE_PX))
    return image


def _encoded(image: "Image", is_photo: bool) -> tuple[bytes, str, tuple[int, int]]:
    """As a PNG if that fits, since it keeps a screenshot's text sharp."""
    from PIL import Image

    if not is_photo:
        image.save(out := io.BytesIO(), "PNG", compress_level=3)
        if out.tell() <= MAX_IMAGE_BYTES:
            return out.getvalue(), "image/png", image.size
    flat = Image.new("RGB", image.size, "white")
    flat.paste(image, mask=image if image.mode == "RGBA" else None)
    while True:
        flat.save(out := io.BytesIO(), "JPEG", quality=85)
        if out.tell() <= MAX_IMAGE_BYTES:
            return out.getvalue(), "image/jpeg", flat.size
        flat.thumbnail((flat.width * 3 // 4, flat.height * 3 // 4))
