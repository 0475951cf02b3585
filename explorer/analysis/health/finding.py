"""What a health check finds."""

from dataclasses import dataclass, field

#: These break a model, in the order that they are listed. The other findings are worth knowing.
FAULTS = (
    "template_damaged",
    "markers_not_tokens",
    "stop_token_missing",
    "configs_disagree",
    "missing_special",
    "past_embeddings",
)


@dataclass(frozen=True)
class Finding:
    code: str
    message: str
    #: The tokens concerned.
    ids: list[int] = field(default_factory=list)
    is_fault: bool = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "is_fault", self.code in FAULTS)
