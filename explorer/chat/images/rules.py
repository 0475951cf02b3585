"""What transformers' processors write in place of an image's placeholder, as a table by processor class."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from explorer.chat.images import grids
from explorer.chat.images.settings import MOST_TILES, ImageRefusedError, Settings

#: Texts, each with how many times it is written.
Runs = Iterator[tuple[str, int]]
#: Qwen-VL and GLM-4V refuse an image that is this many times as long as it is wide.
MOST_ELONGATED = 200


@dataclass(frozen=True)
class Processor:
    #: processor_config.json, and the image processor's own settings.
    own: Settings
    images: Settings
    #: By role, as in `Info.special_tokens`.
    tokens: Mapping[str, str]
    placeholder: str


@dataclass(frozen=True)
class Picture:
    width: int
    height: int
    #: Whether it is the prompt's only image.
    is_alone: bool = True


def _qwen(processor: Processor, picture: Picture) -> Runs:
    settings, size = processor.images, processor.images.inner("size")
    least = settings.number("min_pixels", size.number("shortest_edge", 56 * 56))
    most = settings.number("max_pixels", size.number("longest_edge", 28 * 28 * 1280))
    _check_resizable(settings, picture.width, picture.height)
    grid = grids.within_area(picture.width, picture.height, _merged_patch(settings), least, most)
    yield processor.placeholder, math.prod(grid)


def _glm(processor: Processor, picture: Picture) -> Runs:
    settings, size = processor.images, processor.images.inner("size")
    least, most = size.number("shortest_edge", 112 * 112), size.number("longest_edge", 28 * 28 * 15000)
    cell, width, height = _merged_patch(settings), picture.width, picture.height
    if min(width, height) < cell:
        scale = max(cell / height, cell / width)
        width, height = int(width * scale), int(height * scale)
    _check_resizable(settings, width, height)
    grid = grids.within_area(width, height, cell, least, most, frames=settings.number("temporal_patch_size", 2))
    yield processor.placeholder, math.prod(grid)


def _merged_patch(settings: Settings) -> int:
    return settings.number("patch_size", 14) * settings.number("merge_size", 2)


def _check_resizes(settings: Settings) -> None:
    if not settings.get("do_resize", True):
        raise ImageRefusedError("the processor leaves resizing to its caller")


def _check_resizable(settings: Settings, width: int, height: int) -> None:
    _check_resizes(settings)
    if max(width, height) / min(width, height) > MOST_ELONGATED:
        raise ImageRefusedError(f"the processor refuses an image over {MOST_ELONGATED} times as long as it is wide")


def _gemma3(processor: Processor, _: Picture) -> Runs:
    # The processor turns pan-and-scan off whatever the files say, so size doesn't matter.
    yield "\n\n" + processor.tokens.get("boi_token", "<start_of_image>"), 1
    yield processor.tokens.get("image_token", "<image_soft_token>"), processor.own.number("image_seq_length", 256)
    yield processor.tokens.get("eoi_token", "<end_of_image>") + "\n\n", 1


def _gemma4(processor: Processor, picture: Picture) -> Runs:
    settings = processor.images
    _check_resizes(settings)
    cell = settings.number("patch_size", 16) * settings.number("pooling_kernel_size", 3)
    grid = grids.filling_budget(picture.width, picture.height, cell, settings.number("max_soft_tokens", 280))
    yield processor.tokens.get("boi_token", "<|image>"), 1
    yield processor.placeholder, math.prod(grid)
    yield processor.tokens.get("eoi_token", "<image|>"), 1


def _idefics(processor: Processor, picture: Picture) -> Runs:
    """Tiles row by row, and then the whole image once more."""
    settings, width, height = processor.images, picture.width, picture.height
    border = processor.tokens.get("fake_image_token", "<fake_token_around_image>")
    per_tile = processor.own.number("image_seq_len", 169)
    if settings.get("do_resize", True):
        width, height = grids.scaled_to_side(width, height, settings.side("size", "longest_edge", 4 * 364))
    rows, columns = grids.covering_tiles(width, height, settings.side("max_image_size", "longest_edge", 364))
    if settings.get("do_image_splitting", True) and rows * columns > 1:
        for row in range(1, rows + 1):
            for column in range(1, columns + 1):
                yield f"{border}<row_{row}_col_{column}>", 1
                yield processor.placeholder, per_tile
            yield "\n", 1
        yield "\n", 1
    yield border + processor.tokens.get("global_image_token", "<global-img>"), 1
    yield processor.placeholder, per_tile
    yield border, 1


def _pixtral(processor: Processor, picture: Picture) -> Runs:
    own = processor.own
    _check_resizes(processor.images)
    cell = own.number("patch_size", 16) * own.number("spatial_merge_size", 1)
    longest = processor.images.side("size", "longest_edge", 1024)
    rows, columns = grids.within_side(picture.width, picture.height, cell, longest)
    for row in range(1, rows + 1):
        yield "[IMG]", columns
        yield "[IMG_BREAK]" if row < rows else "[IMG_END]", 1


def _llava(processor: Processor, _: Picture) -> Runs:
    patches = _llava_side(processor, "height") * _llava_side(processor, "width")
    yield processor.placeholder, patches + _llava_extra(processor)


def _llava_next(processor: Processor, picture: Picture) -> Runs:
    """The whole image, and then its tiles' patches with a newline after each row."""
    side = _llava_side(processor, "height")
    rows, columns = _llava_patches(processor, picture, _llava_tile(processor, "height"), side)
    yield processor.placeholder, side**2 + rows * (columns + 1) + _llava_extra(processor)


def _llava_onevision(processor: Processor, picture: Picture) -> Runs:
    """As LLaVA-NeXT, but with a cap on the patches, and no tiles where the prompt has several images."""
    per_tile = processor.own.number("num_image_tokens")
    side, rows, columns = math.isqrt(per_tile), 1, 0
    if picture.is_alone:
        rows, columns = _llava_patches(processor, picture, processor.images.side("size", "height", 384), side)
        cap = str(processor.own.get("vision_aspect_ratio", "anyres_max_9")).removeprefix("anyres_max_")
        tiles = Settings({"vision_aspect_ratio": int(cap) if cap.isdecimal() else None}).number("vision_aspect_ratio")
        if (excess := math.sqrt(rows * columns / (tiles * side**2))) > 1.1:
            rows, columns = int(rows // excess), int(columns // excess)
    yield processor.placeholder, per_tile + rows * (columns + 1) + _llava_extra(processor)


def _llava_tile(processor: Processor, dimension: str) -> int:
    """CLIP's processor crops, and SigLIP's scales."""
    settings = processor.images
    is_cropped = settings.get("do_center_crop", settings.get("crop_size"))
    if not is_cropped:
        _check_resizes(settings)
    return settings.side("crop_size" if is_cropped else "size", dimension, 224)


def _llava_side(processor: Processor, dimension: str) -> int:
    side = _llava_tile(processor, dimension) // processor.own.number("patch_size")
    if not side:
        raise ImageRefusedError("the processor's patches are larger than its images")
    return side


def _llava_patches(processor: Processor, picture: Picture, tile: int, side: int) -> grids.Grid:
    height, width = grids.best_canvas(picture.width, picture.height, processor.images.sizes("image_grid_pinpoints"))
    rows, columns = max(height // tile, 1) * side, max(width // tile, 1) * side
    return grids.less_padding(picture.width, picture.height, rows, columns)


def _llava_extra(processor: Processor) -> int:
    """The vision model's class token, which the default strategy drops."""
    extra = processor.own.number("num_additional_image_tokens", 0, least=0)
    return extra - 1 if processor.own.get("vision_feature_select_strategy") == "default" else extra


def _llama4(processor: Processor, picture: Picture) -> Runs:
    settings, tile = processor.images, processor.images.side("size", "height", 336)
    shuffle = processor.own.get("pixel_shuffle_ratio", 0.5)
    if not (isinstance(shuffle, int | float) and 0.01 <= shuffle <= 1):
        raise ImageRefusedError("the processor's files have no usable pixel_shuffle_ratio")
    per_tile = (tile // processor.own.number("patch_size", 14)) ** 2 // round(1 / shuffle**2)
    most, largest = settings.number("max_patches", 16, most=MOST_TILES), bool(settings.get("resize_to_max_canvas"))
    rows, columns = grids.least_scaling(picture.width, picture.height, tile, most, largest=largest)
    yield "<|image_start|>", 1
    if rows * columns > 1:
        for number in range(1, rows * columns + 1):
            yield "<|patch|>", per_tile
            yield "<|tile_x_separator|>" if number % columns else "<|tile_y_separator|>", 1
    yield "<|image|>", 1
    yield "<|patch|>", per_tile
    yield "<|image_end|>", 1


def _internvl(processor: Processor, picture: Picture) -> Runs:
    settings = processor.images
    tile_area = settings.side("size", "height", 384) * settings.side("size", "width", 384)
    least, most = settings.number("min_patches", 1), settings.number("max_patches", 12, most=MOST_TILES)
    tiles = math.prod(grids.closest_shape(picture.width, picture.height, tile_area, least, most))
    if tiles > 1:
        tiles += 1  # A thumbnail of the whole.
    yield processor.tokens.get("start_image_token", "<img>"), 1
    yield processor.placeholder, tiles * processor.own.number("image_seq_length", 256)
    yield processor.tokens.get("end_image_token", "</img>"), 1


@dataclass(frozen=True)
class ProcessorFamily:
    runs: Callable[[Processor, Picture], Runs]
    #: What the template writes for an image, unless the tokenizer's config gives another token this `role`.
    placeholder: str
    role: str = "image_token"
    #: config.json's names for the models, for files that don't name their processor.
    model_types: tuple[str, ...] = ()


FAMILIES = {
    "Qwen2VLProcessor": ProcessorFamily(_qwen, "<|image_pad|>", model_types=("qwen2_vl",)),
    "Qwen2_5_VLProcessor": ProcessorFamily(_qwen, "<|image_pad|>", model_types=("qwen2_5_vl",)),
    "Qwen3VLProcessor": ProcessorFamily(
        _qwen, "<|image_pad|>", model_types=("qwen3_vl", "qwen3_vl_moe", "qwen3_5", "qwen3_5_moe", "qwen4", "qwen4_moe")
    ),
    "Glm4vProcessor": ProcessorFamily(_glm, "<|image|>", model_types=("glm4v", "glm4v_moe")),
    "Glm46VProcessor": ProcessorFamily(_glm, "<|image|>", model_types=("glm46v",)),
    "Gemma3Processor": ProcessorFamily(_gemma3, "<start_of_image>", "boi_token", ("gemma3",)),
    "Gemma3nProcessor": ProcessorFamily(_gemma3, "<image_soft_token>", model_types=("gemma3n",)),
    "Gemma4Processor": ProcessorFamily(_gemma4, "<|image|>", model_types=("gemma4",)),
    "Gemma4UnifiedProcessor": ProcessorFamily(_gemma4, "<|image|>", model_types=("gemma4_unified",)),
    "Idefics3Processor": ProcessorFamily(_idefics, "<image>", model_types=("idefics3",)),
    "SmolVLMProcessor": ProcessorFamily(_idefics, "<image>", model_types=("smolvlm",)),
    "PixtralProcessor": ProcessorFamily(_pixtral, "[IMG]", model_types=("pixtral", "mistral3")),
    "LlavaProcessor": ProcessorFamily(_llava, "<image>", model_types=("llava",)),
    "LlavaNextProcessor": ProcessorFamily(_llava_next, "<image>", model_types=("llava_next",)),
    "LlavaOnevisionProcessor": ProcessorFamily(_llava_onevision, "<image>", model_types=("llava_onevision",)),
    "Llama4Processor": ProcessorFamily(_llama4, "<|image|>", model_types=("llama4",)),
    "InternVLProcessor": ProcessorFamily(_internvl, "<IMG_CONTEXT>", "context_image_token", ("internvl",)),
}
