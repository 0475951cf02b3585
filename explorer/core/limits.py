"""Every limit, in one table. docs/limits.md repeats it, and a test keeps the two in step."""

from dataclasses import dataclass
from typing import Literal

from explorer.core.errors import OverLimit

MB = 1_000_000


@dataclass(frozen=True)
class Limit:
    what: str
    value: int
    unit: Literal["bytes", "seconds", "levels", "tokens", ""]
    advice: str

    def __str__(self) -> str:
        return f"{self.value / MB:,.0f} MB" if self.unit == "bytes" else f"{self.value:,} {self.unit}".strip()

    def error(self) -> OverLimit:
        return OverLimit(f"{self.what} is over the limit of {self}. {self.advice}")

    def check(self, amount: float) -> None:
        if amount > self.value:
            raise self.error()


TEXT = Limit("The size of a text", 32 * MB, "bytes", "Cut it in parts, or measure it as a corpus.")
WINDOW_TOKENS = Limit(
    "The length of a padded input, or of all its overflowing windows",
    32_000_000,
    "tokens",
    "Choose a smaller max_length or stride.",
)
TOKEN_ID = Limit("The highest token id", 4_000_000, "", "The file is probably corrupt: fetch it again.")
TOKEN_LENGTH = Limit(
    "The length of a token in a rank file or SentencePiece model", 1000, "", "The file is probably corrupt."
)
MERGE_WORK = Limit(
    "The sum of the squares of such a file's token lengths", 200_000_000, "", "The file is probably corrupt."
)
TOKENIZER_FILE = Limit(
    "The size of a tokenizer file or download", 200 * MB, "bytes", "Check that it is a tokenizer and not weights."
)
JSON_DEPTH = Limit("The nesting of JSON", 100, "levels", "Flatten it.")
CHAT_ITEMS = Limit("The number of a request's messages, parts, tools or documents", 20_000, "", "Send fewer.")
IMAGE_TOKENS = Limit("The size of a prompt's images", 2_000_000, "tokens", "Send fewer, or smaller ones.")
#: Each use of a definition writes it out again, so a few nested references could stand for gigabytes.
SCHEMA_SIZE = Limit("The size of a schema with its references written out", 2 * MB, "bytes", "Nest fewer definitions.")
IMAGE_PIXELS = Limit("The number of pixels in an image to resize", 50_000_000, "", "Resize it elsewhere.")
#: ctok takes about 100 bytes of memory for each character that it tiles at once.
UNBROKEN_TEXT = Limit(
    "For Claude, the number of characters with no break between words or lines", 2_000_000, "", "Cut it in parts."
)
TEMPLATE_TIME = Limit("A chat template's running time", 5, "seconds", "Look for a loop that doesn't end.")
TEMPLATE_MEMORY = Limit("A chat template's memory", 1000 * MB, "bytes", "Look for a value that keeps growing.")
DATASET_BATCH_TIME = Limit("The time to check 100 lines of a set", 120, "seconds", "Look for a loop in the template.")
FILES_LISTED = Limit("The number of files in a repo, folder or zip", 50_000, "", "Choose the tokenizer's own folder.")
FILES_READ = Limit("The number of files that make up one tokenizer", 100, "", "Remove the ones it doesn't need.")
HUB_SEARCHES = Limit(
    "The number of Hub searches in five minutes", 100, "", "The picker lists no Hub models for a while."
)
DOWNLOAD_TIME = Limit("The time of one download", 600, "seconds", "Fetch the file yourself, and open it.")
DISK_CACHE = Limit("The disk cache", 2000 * MB, "bytes", "The files used longest ago are deleted.")
WORKERS = Limit("The number of shared worker processes", 4, "", "Further work waits for its turn.")
WORKER_WAIT = Limit("The wait for a worker process", 30, "seconds", "The machine is busy: try again shortly.")
ADDED_TOKENS = Limit("The number of tokens added at once", 200_000, "", "Train a new vocabulary instead.")
ADDED_TOKEN_SIZE = Limit("The length of a token to add", 1000, "", "Give one token a line.")
UPLOAD = Limit(
    "The size of one session's uploads", 1000 * MB, "bytes", "Delete a tokenizer or a file that you uploaded."
)
ALL_UPLOADS = Limit("The size of all sessions' uploads", 10_000 * MB, "bytes", "Try again later.")
REQUEST = Limit("The size of one request to the server", 100 * MB, "bytes", "Send less text at a time.")
REQUESTS_IN_FLIGHT = Limit("The size of all requests being served", 400 * MB, "bytes", "Try again in a moment.")
SESSIONS = Limit("The number of sessions", 500, "", "Those with nothing to lose are closed first.")
SESSION_IDLE = Limit("A session's time without its page", 1800, "seconds", "Its uploads are deleted.")
SESSION_MEMORY = Limit(
    "The memory for all sessions' texts and results", 4000 * MB, "bytes", "Use a shorter text, or try again later."
)
CACHE_MEMORY = Limit("The memory for loaded tokenizers", 4000 * MB, "bytes", "Try again when others have left.")
API_CALLS = Limit("The number of API calls at once", 32, "", "Try again in a moment.")
API_TOKENS = Limit("The length of an API call's list of tokens", 2_000_000, "tokens", "Send parts, or use `count`.")
API_RESULTS = Limit("The memory for uncollected API results", 500 * MB, "bytes", "Call again, and collect sooner.")
EXPORT_TOKENS = Limit(
    "The length of an export from the page", 2_000_000, "tokens", "Export a part of the text at a time."
)
HEAVY_JOBS = Limit("The number of heavy jobs running or waiting", 32, "", "Try again in a moment.")
LINK = Limit("The length of a share link", 2 * MB, "bytes", "Browsers refuse longer ones: send the text as a file.")
SEARCH_QUERY = Limit("The length of a vocabulary search", 1000, "", "Search for a part of it.")
SEARCH_TIME = Limit("A vocabulary search's running time", 3, "seconds", "Simplify the expression's repeats.")
SEARCH_MEMORY = Limit("A vocabulary search's memory", 500 * MB, "bytes", "Simplify the expression's repeats.")
TRAINED_SIZE = Limit("The size of a vocabulary to train", 1_000_000, "tokens", "Choose a smaller size.")
TRAINED_WORDS = Limit("The number of distinct words in training", 2_000_000, "", "The rarest are left out.")
CORPUS_TIME = Limit("The time to train, or to measure a corpus on the page", 3600, "seconds", "Use part of it.")
CORPUS_MEMORY = Limit("The memory to train, or to measure a corpus on the page", 4000 * MB, "bytes", "Use part of it.")
PATTERN_TIME = Limit(
    "On a public server, an unfamiliar pattern's time on one text", 10, "seconds", "Shorten the text, or run locally."
)
PATTERN_MEMORY = Limit(
    "On a public server, an unfamiliar pattern's memory", 2000 * MB, "bytes", "Shorten the text, or run locally."
)
PATTERN_CALLS = Limit("The number of texts under unfamiliar patterns at once", 16, "", "Try again in a moment.")
