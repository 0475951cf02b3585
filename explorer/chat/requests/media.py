"""Read what a request holds as base64: an image's size, or a text file. Nothing is ever fetched."""

import base64
import binascii
import io
import re
import struct
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

from explorer.core import limits
from explorer.core.errors import ExplorerError, OverLimit

DATA_URL = re.compile(r"data:([^,;]{0,100})[^,]{0,200}?;base64,", re.IGNORECASE)
REMOTE_URL = re.compile(r"(?!file:)[a-z][a-z0-9+.-]{1,20}://", re.IGNORECASE)
#: How much base64 to decode in search of a header, before all of it. A JPEG's size can follow a long thumbnail.
HEADER_LENGTHS = (4_096, 262_144)
EXIF_ORIENTATION, QUARTER_TURNS = 0x0112, (5, 6, 7, 8)
NOT_AN_IMAGE = "an image that is not a readable PNG, JPEG, WebP or GIF"
SIZES_REMEMBERED = 1000

#: Each keystroke reads the request again, and Pillow needs all of a WebP. Keyed by length and hash, to hold no image.
_sizes: dict[tuple[int, int], tuple[int, int]] = {}


class UnsizedImageError(ExplorerError):
    """Says why an image's size isn't known."""


def image_size(given: Any, folder: Path | None) -> tuple[int, int]:
    """The width and height of base64, a data URL, bytes, a Pillow image or, only if `folder` is given, a path."""
    if hasattr(given, "getbands"):
        return int(given.width), int(given.height)
    if isinstance(given, bytes):
        return _first_size([given])
    if not isinstance(given, str) or not given:
        raise UnsizedImageError("an image that is not in the request")
    if REMOTE_URL.match(given):
        raise UnsizedImageError("an image behind a URL, which is never fetched")
    if _is_path(given):
        return _file_size(given, folder)
    key = len(given), hash(given)
    if (size := _sizes.get(key)) is None:
        if len(_sizes) >= SIZES_REMEMBERED:
            _sizes.clear()
        size = _sizes[key] = _first_size(_growing_starts(given))
    return size


def _first_size(candidates: Iterable[bytes]) -> tuple[int, int]:
    for data in candidates:
        if header := read_header(io.BytesIO(data)):
            return header[1]
    raise UnsizedImageError(NOT_AN_IMAGE)


def read_header(file: IO[bytes]) -> tuple[str, tuple[int, int]] | None:
    """An image's media type and size. No pixel is decoded, so the size may be any."""
    from PIL import GifImagePlugin, JpegImagePlugin, PngImagePlugin, WebPImagePlugin
    from PIL.Image import DecompressionBombError

    openers: dict[bytes, Callable[[IO[bytes]], Any]] = {
        b"\x89PN": PngImagePlugin.PngImageFile,
        b"\xff\xd8\xff": JpegImagePlugin.JpegImageFile,
        b"RIF": WebPImagePlugin.WebPImageFile,
        b"GIF": GifImagePlugin.GifImageFile,
    }
    opener = openers.get(file.read(3))
    if opener is None:
        return None
    file.seek(0)
    try:
        image = opener(file)
        width, height = image.size
        # A phone stores a portrait photo on its side, and processors turn it upright.
        if image.format == "JPEG" and image.getexif().get(EXIF_ORIENTATION) in QUARTER_TURNS:
            width, height = height, width
    except (OSError, SyntaxError, ValueError, EOFError, struct.error, DecompressionBombError):
        return None
    return f"image/{str(image.format).lower()}", (width, height)


def decoded(given: str | bytes, length: int | None = None) -> bytes:
    """The bytes of base64 or a data URL, or of its first `length` characters. Empty if it is not base64."""
    if isinstance(given, bytes):
        return given
    start = prefix.end() if (prefix := DATA_URL.match(given)) else 0
    text = "".join(given[start : None if length is None else start + length].split())
    if length is not None:
        text = text[: len(text) - len(text) % 4]
    try:
        return base64.urlsafe_b64decode(text + "==")
    except (binascii.Error, ValueError):
        return b""


def text_file(given: Any, media_type: str) -> str | None:
    """The text of an attached file, if it is plain text in UTF-8."""
    if isinstance(given, str) and (prefix := DATA_URL.match(given)):
        media_type = prefix[1]
    if not isinstance(given, str | bytes) or not media_type.startswith(("text/", "application/json")):
        return None
    try:
        return decoded(given).decode("utf-8-sig") or None
    except UnicodeDecodeError:
        return None


def _growing_starts(given: str) -> Iterator[bytes]:
    for length in HEADER_LENGTHS:
        if length < len(given):
            yield decoded(given, length)
    yield decoded(given)


def _is_path(given: str) -> bool:
    # Base64 has no dot, and neither has the start of a data URL for an image.
    return given.startswith("file:") or (len(given) < 4_096 and "." in given and not given.startswith("data:"))


def _file_size(given: str, folder: Path | None) -> tuple[int, int]:
    if folder is None:
        raise UnsizedImageError("an image given by its path, which is not opened here")
    path = folder / (unquote(given.removeprefix("file://")) if given.startswith("file://") else given)
    try:
        if not path.is_file():
            raise UnsizedImageError("an image whose file is not found")
        limits.TEXT.check(path.stat().st_size)
        with path.open("rb") as file:
            header = read_header(file)
    except (OSError, OverLimit):
        raise UnsizedImageError("an image whose file can't be read, or is too large") from None
    if header is None:
        raise UnsizedImageError(NOT_AN_IMAGE)
    return header[1]
