"""What a model folder's config files say about its tokenizer."""

from typing import Any

from explorer.core.info import Info
from explorer.sources.files import Files

ROLES = ("bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token")


class ModelConfig:
    def __init__(self, files: Files) -> None:
        self.files = files
        self.tokenizer: dict[str, Any] = files.json("tokenizer_config.json")

    def info(self, format: str) -> Info:
        given = {role: token for role in ROLES if (token := self.tokenizer.get(role))}
        template = self.tokenizer.get("chat_template")
        return Info(
            self.files.name,
            format,
            tuple(self.files.used),
            self.files.commit,
            special_tokens={
                role: token if isinstance(token, str) else token["content"] for role, token in given.items()
            },
            chat_templates={"default": template} if template else {},
        )
