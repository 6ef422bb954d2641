"""Images to attach."""

import base64
import io

from PIL import Image


def png(width=40, height=20):
    Image.new("RGB", (width, height), "teal").save(data := io.BytesIO(), "PNG")
    return data.getvalue()


def png_in_base64(*size):
    return base64.b64encode(png(*size)).decode()
