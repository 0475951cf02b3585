"""Add an image to a request, or put another in an image's place. Each function returns a new source."""

import base64
import io
from typing import Any

from explorer.chat.requests import media
from explorer.chat.requests.chat_completions import content_key_of
from explorer.chat.requests.editing import listed, spelling_of
from explorer.chat.requests.paths import JsonPath, value_at, with_values
from explorer.chat.requests.request import Request, Shape
from explorer.chat.requests.spelling import data_url
from explorer.chat.requests.values import as_list, as_object
from explorer.core import limits
from explorer.core.errors import ExplorerError

MEDIA_TYPE_KEYS = ("media_type", "mimeType", "mime_type")


def add_image(request: Request, index: int, data: bytes) -> Any:
    """At the end of one of the user's messages."""
    media_type, encoded = _encoded(data)
    if request.conversation.messages[index]["role"] != "user":
        raise ExplorerError("Only the user's messages take images. Choose one of those.")
    source, path = request.source, request.details[index].items[-1 if request.shape is Shape.GEMINI else 0]
    spelling = spelling_of(request, index)
    if spelling.image is None:
        images = (*(path[:-1] if path == request.path else path), "images")
        return with_values(source, {images: [*as_list(value_at(source, images)), encoded]})
    if path == request.path and isinstance(value_at(source, path), str):
        source, path = listed(request)[0], (*path, 0)
    item = as_object(value_at(source, path))
    if spelling.role_key not in item and spelling.content_key not in item:
        raise ExplorerError(f"This message of a {request.shape} request has no list of parts. Edit its JSON.")
    key = content_key_of(item)
    if key not in item:
        key = spelling.content_key
    content = item.get(key) or []
    parts = [spelling.text(content)] if isinstance(content, str) else as_list(content)
    return with_values(source, {(*path, key): [*parts, spelling.image(media_type, encoded)]})


def image_bytes(request: Request, nth: int) -> bytes | None:
    """The nth image's file, if the request holds it as base64 or bytes."""
    image = request.images[nth]
    given = value_at(request.source, _data_path(request, nth))
    if image.width is None or not isinstance(given, str | bytes):
        return None
    data = media.decoded(given)
    return data if media.read_header(io.BytesIO(data)) else None


def resized(request: Request, nth: int, size: tuple[int, int]) -> bytes:
    """The nth image at another width and height, in its own format."""
    from PIL import Image, ImageOps

    image, data = request.images[nth], image_bytes(request, nth)
    if data is None:
        raise ExplorerError(f"The image at {image.place} is not in the request. Resize its file.")
    limits.IMAGE_PIXELS.check(max((image.width or 0) * (image.height or 0), size[0] * size[1]))
    output = io.BytesIO()
    try:
        with Image.open(io.BytesIO(data), formats=["PNG", "JPEG", "WEBP", "GIF"]) as opened:
            upright = ImageOps.exif_transpose(opened)
            # With a palette, Pillow would pick the nearest pixel, which ruins small text.
            smooth = upright.convert("RGBA") if upright.mode in ("P", "1") else upright
            kind = "JPEG" if opened.format == "MPO" else opened.format
            smooth.resize(size, Image.Resampling.LANCZOS).save(output, kind, quality=90)
    except (OSError, SyntaxError, ValueError) as error:
        raise ExplorerError(f"The image at {image.place} can't be resized: {error}. Replace it.") from None
    return output.getvalue()


def replace_image(request: Request, nth: int, data: bytes) -> Any:
    """Written as the old one was: as a data URL, base64 or bytes."""
    if image_bytes(request, nth) is None:
        raise ExplorerError(f"The image at {request.images[nth].place} is not in the request. Change it in the JSON.")
    media_type, encoded = _encoded(data)
    path = _data_path(request, nth)
    old, holder = value_at(request.source, path), as_object(value_at(request.source, path[:-1]))
    changes: dict[JsonPath, Any] = {(*path[:-1], key): media_type for key in MEDIA_TYPE_KEYS if key in holder}
    if isinstance(old, bytes):
        changes[path] = data
    else:
        changes[path] = data_url(media_type, encoded) if media.DATA_URL.match(old) else encoded
    if request.shape is Shape.BEDROCK:
        changes[(*path[:-2], "format")] = media_type.removeprefix("image/")
    return with_values(request.source, changes)


def _data_path(request: Request, nth: int) -> JsonPath:
    path = request.images[nth].path
    # Ollama's SDK wraps an image in an object.
    return (*path, "value") if isinstance(value_at(request.source, path), dict) else path


def _encoded(data: bytes) -> tuple[str, str]:
    header = media.read_header(io.BytesIO(data))
    if header is None:
        raise ExplorerError("That file is not a PNG, JPEG, WebP or GIF image. Convert it to one.")
    return header[0], base64.b64encode(data).decode()
