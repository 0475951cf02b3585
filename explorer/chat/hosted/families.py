"""Each family's overheads and image rule, from its vendor's docs and from real bills.

A model takes the first row of its vendor that matches it, so a newer one takes the latest rules.
"""

import re
from dataclasses import dataclass, replace
from typing import Generic, Literal, TypeVar

from explorer.chat.hosted.images import Bounds, ClaudePatches, Crops, Grid, ImageFormula, Patches, Tiles
from explorer.sources.hosted_names import HostedName, Vendor, Version


@dataclass(frozen=True)
class OpenAiRules:
    #: None for a model that takes no images.
    image: ImageFormula | None
    #: The tokens that open the reply.
    reply: int = 3
    #: More for each earlier reply, which names its channel.
    channel: int = 0
    #: What a call and its result cost besides the name, the arguments and the output.
    call: int = 7
    result: int = 5
    #: What tools add to their text through each API. A negative number is text that isn't billed.
    chat_tools: int = -1
    responses_tools: int = -3
    per_tool: int = 0
    #: Through Chat Completions, calls made together are wrapped in one call to multi_tool_use.parallel.
    parallel_calls: int = 16
    #: Whether the reasoning of finished turns stays in the prompt, unless the request says otherwise.
    keeps_reasoning: bool = False


@dataclass(frozen=True)
class ClaudeRules:
    #: The system prompt that enables tools, when the model may choose and when it must call one.
    tool_preamble: int
    forced_tool_preamble: int
    image: ImageFormula | None = ClaudePatches(1568, 1568)  # noqa: RUF009 (it is frozen)
    #: The markers around a lone user message, the opening of the reply included.
    frame: int = 7
    #: The markers of each further reply and the user's turn after it.
    exchange: int = 7
    system: int = 0
    thinking: int = 29
    adaptive_thinking: int = 17
    schema_preamble: int = 128
    #: A round of calls and its results, besides their number; then each call with its result, and each argument.
    call_round: int = 16
    call: int = 22
    argument: int = 15
    parallel_result: int = 18
    thinking_markers: int = 8
    #: Whether the thinking of finished turns stays in the prompt.
    keeps_thinking: bool = False


@dataclass(frozen=True)
class GeminiRules:
    image: ImageFormula | None
    #: How tools are shown to the model, or "strings" where only the names and texts in them are billed.
    tools: Literal["strings", "python", "declarations"]
    turn: int = 1


Rules = TypeVar("Rules")


@dataclass(frozen=True)
class Family(Generic[Rules]):
    since: Version
    rules: Rules
    #: A pattern that the name must hold, where a version's models differ.
    named: str = ""


_SMALL = {"auto": Bounds(65_535, 1_536)}
_MEDIUM = {"auto": Bounds(2_048, 6_144)}
_GPT_5_4 = {"low": Bounds(2_048, 6_144), "auto": Bounds(2_048, 2_500), "original": Bounds(6_000, 10_000)}
_GPT_5_5 = {"low": Bounds(512), "high": Bounds(2_048, 2_500), "auto": Bounds(6_000, 10_000)}
_GPT_5_6 = _GPT_5_5 | {"auto": Bounds(65_535)}
_GPT_6 = _GPT_5_6 | {"high": Bounds(65_535, 2_500)}
_O_SERIES = OpenAiRules(Tiles(75, 150), reply=2, channel=2, call=11, result=9, responses_tools=3, parallel_calls=0)
_GPT_5 = replace(_O_SERIES, image=Tiles(70, 140), chat_tools=81, per_tool=-1)

OPENAI = (
    Family((6, 0), replace(_GPT_5, image=Patches("1.2", _GPT_6), keeps_reasoning=True)),
    Family((5, 6), replace(_GPT_5, image=Patches("1.2", _GPT_5_6), keeps_reasoning=True)),
    Family((5, 5), replace(_GPT_5, image=Patches("1.2", _GPT_5_5))),
    Family((5, 4), replace(_GPT_5, image=Patches("1.2", _GPT_5_4))),
    Family((5, 2), replace(_GPT_5, image=Patches("1.2", _MEDIUM))),
    Family((5, 0), replace(_GPT_5, image=Patches("1.2", _SMALL)), "-mini"),
    Family((5, 0), replace(_GPT_5, image=Patches("1.5", _SMALL)), "-nano"),
    Family((5, 0), _GPT_5),
    Family((4, 1), replace(_O_SERIES, image=Patches("1.72", _SMALL)), "^(o4|codex)-mini"),
    Family((4, 1), replace(_O_SERIES, image=None), "^o[13]-mini"),
    Family((4, 1), _O_SERIES, r"^o\d"),
    Family((4, 1), OpenAiRules(Tiles(65, 129)), "^computer-use"),
    Family((4, 1), OpenAiRules(Patches("1.62", _MEDIUM)), "-mini"),
    Family((4, 1), OpenAiRules(Patches("2.46", _SMALL)), "-nano"),
    Family((4, 0), OpenAiRules(Tiles(2_833, 5_667)), "4o-mini"),
    Family((4, 0), OpenAiRules(Tiles(85, 170))),
    Family((0, 0), OpenAiRules(None)),
)

_CLAUDE_4_7 = ClaudeRules(
    675,
    804,
    ClaudePatches(2_576, 4_784),
    frame=11,
    exchange=11,
    adaptive_thinking=0,
    # No bill shows this one. It is the earlier size, grown as the tool preamble grew with the new vocabulary.
    schema_preamble=175,
    keeps_thinking=True,
)
_CLAUDE_4_8 = replace(
    _CLAUDE_4_7, tool_preamble=290, forced_tool_preamble=410, frame=6, exchange=4, system=2, call_round=6
)

ANTHROPIC = (
    Family((5, 5), replace(_CLAUDE_4_8, tool_preamble=286, forced_tool_preamble=406)),
    Family((5, 0), replace(_CLAUDE_4_8, tool_preamble=354, forced_tool_preamble=474), "sonnet"),
    Family((5, 0), replace(_CLAUDE_4_8, tool_preamble=286, forced_tool_preamble=406)),
    Family((4, 8), _CLAUDE_4_8),
    Family((4, 7), _CLAUDE_4_7),
    Family((4, 6), ClaudeRules(497, 589, keeps_thinking=True)),
    Family((4, 5), ClaudeRules(496, 588, keeps_thinking=True), "opus"),
    Family((4, 5), ClaudeRules(496, 588)),
    Family((3, 7), ClaudeRules(313, 315)),
    Family((3, 0), ClaudeRules(264, 340), "haiku"),
    Family((3, 5), ClaudeRules(294, 261), "20240620"),
    Family((3, 5), ClaudeRules(346, 313)),
    Family((3, 0), ClaudeRules(530, 281), "opus"),
    Family((0, 0), ClaudeRules(159, 235)),
)

GOOGLE = (
    Family((3, 0), GeminiRules(Grid({"low": 280, "medium": 560, "high": 1_120, "ultra_high": 2_240}), "declarations")),
    Family((2, 5), GeminiRules(Crops(cropped=("high",)), "python")),
    Family((2, 0), GeminiRules(Crops(cropped=(None, "auto", "high")), "strings", turn=0)),
    Family((0, 0), GeminiRules(Crops(), "strings", turn=0)),
)

#: For each major version, the last minor one that the vendor's docs or bills speak for.
LAST_KNOWN: dict[Vendor, dict[int, int]] = {
    "openai": {3: 5, 4: 5, 5: 6, 6: 0},
    "anthropic": {3: 7, 4: 8, 5: 0},
    "google": {1: 5, 2: 5, 3: 8},
}


def is_known(model: HostedName) -> bool:
    major, minor = model.version
    return minor <= LAST_KNOWN[model.vendor].get(major, -1)


def rules_for(model: HostedName, families: tuple[Family[Rules], ...]) -> Rules:
    return next(row.rules for row in families if model.version >= row.since and re.search(row.named, model.base))
