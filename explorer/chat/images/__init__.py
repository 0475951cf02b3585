"""The tokens that an open model spends on an image. Hosted models' formulas are in `chat.hosted`."""

from collections.abc import Iterable
from dataclasses import dataclass

from explorer.chat.images.rules import FAMILIES, Picture, Processor, ProcessorFamily
from explorer.chat.images.settings import ImageRefusedError as ImageRefusedError
from explorer.chat.images.settings import Settings
from explorer.core import limits
from explorer.core.info import Info


@dataclass(frozen=True)
class ImageRule:
    family: ProcessorFamily
    processor: Processor

    @property
    def placeholder(self) -> str:
        return self.processor.placeholder

    def runs(self, width: int, height: int, *, is_alone: bool = True) -> list[tuple[str, int]]:
        """What takes the placeholder's place: texts, each with how many times it is written."""
        return _bounded(self.family.runs(self.processor, Picture(width, height, is_alone)))


def _bounded(runs: Iterable[tuple[str, int]]) -> list[tuple[str, int]]:
    """A header or a config can claim any size, so the limit is checked before anything is written out."""
    taken, total = [], 0
    for text, count in runs:
        total += max(count, 1)
        limits.IMAGE_TOKENS.check(total)
        taken.append((text, count))
    return taken


def image_rule(info: Info) -> ImageRule | None:
    """By the processor that the files name. A text model that shares a vision model's tokenizer has no such files."""
    own = Settings(info.processor_configs.get("processor_config.json", {}))
    separate = Settings(info.processor_configs.get("preprocessor_config.json", {}))
    images = own.inner("image_processor") if own.get("image_processor") else separate
    if not images.values:
        return None
    name = own.get("processor_class") or separate.get("processor_class")
    if name:
        family = FAMILIES.get(str(name))
    else:
        family = next((each for each in FAMILIES.values() if info.model_type in each.model_types), None)
    if family is None:
        return None
    placeholder = info.special_tokens.get(family.role) or family.placeholder
    return ImageRule(family, Processor(own, images, info.special_tokens, placeholder))
