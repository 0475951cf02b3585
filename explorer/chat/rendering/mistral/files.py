"""Which of Mistral's encodings a tokenizer file has, and its settings."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from explorer.chat.images import ImageRefusedError
from explorer.chat.images.settings import Settings
from explorer.core.errors import ExplorerError
from explorer.core.info import NativeChat

VERSIONS = {f"v{number}": number for number in (1, 2, 3, 7, 11, 13, 15)}
#: No setting in tekken.json is longer than this many bytes.
LONGEST_SETTING = 65_536


@dataclass(frozen=True)
class MistralSettings:
    version: int
    #: In pixels: the side of what one token covers, and an image's longest side. None for a text model.
    image_sizes: tuple[int, int] | None = None
    #: From v15: the reasoning efforts that it takes, the one that it assumes, and whether it reads a response schema.
    efforts: tuple[str, ...] = ()
    default_effort: str | None = None
    reads_schema: bool = False


def read_settings(native: NativeChat) -> MistralSettings:
    try:
        if native.variant.endswith(".json"):
            return _from_tekken(Path(native.path).read_bytes())
        # A SentencePiece model says it in its name, as in tokenizer.model.v7m1.
        version, _, images = native.variant.rpartition(".")[2].partition("m")
        return MistralSettings(VERSIONS[version], (16, 1024) if images else None)
    except OSError:
        raise ExplorerError(f"{native.variant} is no longer where it was loaded from. Load it again.") from None
    except (ValueError, KeyError, TypeError, RecursionError, ImageRefusedError):
        known = ", ".join(VERSIONS)
        raise ExplorerError(
            f"This {native.variant}'s chat encoding is none of Mistral's {known}. Give a template."
        ) from None


def _from_tekken(data: bytes) -> MistralSettings:
    version = VERSIONS[_value_of("version", data)]
    image_sizes = None
    if image := _object_at("image", data) or _object_at("multimodal", data):
        cell = Settings(image).number("image_patch_size") * Settings(image).number("spatial_merge_size", 1)
        image_sizes = cell, Settings(image).number("max_image_size")
    builders = Settings(_object_at("model_settings_builder", data) if version >= 15 else {})
    effort = builders.inner("reasoning_effort")
    efforts, default = tuple(map(str, effort.get("values", ()))), effort.get("default")
    return MistralSettings(version, image_sizes, efforts, default and str(default), bool(builders.get("json_schema")))


def _object_at(key: str, data: bytes) -> dict[str, Any]:
    value = _value_of(key, data)
    return value if isinstance(value, dict) else {}


def _value_of(key: str, data: bytes) -> Any:
    """One value from tekken.json, whose vocabulary takes long to parse. Quotes inside its tokens are escaped."""
    found = re.search(rf'"{key}"\s*:\s*'.encode(), data)
    if not found:
        return None
    return json.JSONDecoder().raw_decode(data[found.end() : found.end() + LONGEST_SETTING].decode(errors="replace"))[0]
