"""Who is asking for a tokenizer."""

from dataclasses import dataclass, field

from explorer.core.errors import ExplorerError
from explorer.core.progress import Progress


class NeedsToken(ExplorerError):
    """A refusal that a Hub token, or another one, may lift."""


@dataclass(frozen=True)
class Access:
    """What one caller may read."""

    #: Whether a source may be a path on this machine.
    disk: bool = True
    #: A Hub token. None uses this machine's login, and False uses none.
    token: str | bool | None = field(default=None, repr=False)
    progress: Progress | None = None
    #: Whether to ask the Hub again about a repo that it lately showed to be public, and so see a new commit at once.
    refresh: bool = True

    @property
    def uses_login(self) -> bool:
        return self.token is None or self.token is True

    @property
    def is_owner(self) -> bool:
        """Whether this is the machine's own user, who may read what it has saved without the Hub's consent."""
        return self.disk or self.uses_login


#: Someone else, who has given no token.
VISITOR = Access(disk=False, token=False)
