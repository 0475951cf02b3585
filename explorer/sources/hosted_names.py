"""Read the name of a hosted model, however an API or a gateway spells it."""

import re
from dataclasses import dataclass
from typing import Literal

Vendor = Literal["openai", "anthropic", "google"]
Version = tuple[int, int]

#: The version of a name that gives none, such as gemini-flash-latest.
LATEST: Version = (99, 0)

_GATEWAY = re.compile(r"(openai|azure|anthropic|google|gemini|vertex_ai|models)/|(\w+\.)?anthropic\.")
_BEDROCK_OR_VERTEX_SUFFIX = re.compile(r"(-v\d+(:\w+)*|@\w+)$")
_NAME = re.compile(r"[a-z0-9][a-z0-9.:_-]{0,199}")
_NUMBER = r"(?P<major>\d{1,2})(?:[.-](?P<minor>\d))?(?!\d)"
_GPT = re.compile(r"(?:chat)?gpt-(?P<major>\d)(?:\.?(?P<minor>\d)(?!\d))?(?=$|[o:.-])")
_UNNUMBERED_GPT = re.compile(r"gpt-(chat|audio|realtime|live)\b")
_O_SERIES = re.compile(r"o\d(?=$|[:-])|codex-mini|computer-use-preview")
_CLAUDE = re.compile(rf"claude-(?:[a-z]+-)?{_NUMBER}|claude-(?:opus|sonnet|haiku|fable|mythos)\b")
_GEMINI = re.compile(rf"gemini-(?:[a-z]+-)?{_NUMBER}|gemini-(?:pro|flash)\b")


@dataclass(frozen=True)
class HostedName:
    vendor: Vendor
    #: As the vendor's own API spells it.
    name: str
    version: Version

    @property
    def base(self) -> str:
        """The model that a fine-tuned one was made from."""
        return self.name.removeprefix("ft:").partition(":")[0]


def parse(typed: str) -> HostedName | None:
    """None unless `typed` names a chat model of OpenAI, Anthropic or Google.

    >>> parse("us.anthropic.claude-sonnet-4-5-20250929-v1:0")
    HostedName(vendor='anthropic', name='claude-sonnet-4-5-20250929', version=(4, 5))
    >>> parse("ft:gpt-4.1-2025-04-14:org::id").version, parse("gpt-oss-20b")
    ((4, 1), None)
    """
    name = typed.strip().lower()
    if gateway := _GATEWAY.match(name):
        name = name[gateway.end() :]
    if name.startswith("claude"):
        name = _BEDROCK_OR_VERTEX_SUFFIX.sub("", name).replace(".", "-")
    if not _NAME.fullmatch(name):
        return None
    if match := _CLAUDE.match(name):
        return HostedName("anthropic", name, _version(match))
    if match := _GEMINI.match(name):
        return HostedName("google", name, _version(match))
    base = name.removeprefix("ft:")
    # GPT-2 is an open model, and GPT-3 had no chat.
    if (match := _GPT.match(base)) and _version(match) >= (3, 5):
        return HostedName("openai", name, _version(match))
    if _O_SERIES.match(base):
        # These came between GPT-4o and GPT-5.
        return HostedName("openai", name, (4, 1))
    return HostedName("openai", name, LATEST) if _UNNUMBERED_GPT.match(base) else None


def _version(match: re.Match[str]) -> Version:
    return (int(match["major"]), int(match["minor"] or 0)) if match["major"] else LATEST
