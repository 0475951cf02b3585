"""Whether a chat template suits its tokenizer. The health check and a prompt's warnings both ask."""

import re
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from explorer.chat.attribution.turns import TAG
from explorer.chat.conversation import Conversation
from explorer.chat.rendering.templated import TemplateFormat
from explorer.core.errors import ExplorerError
from explorer.core.tokenizer import Tokenizer
from explorer.core.wording import first_few, shorten

QUESTION, REPLY = "Quux question", "Quux reply"
MESSAGES = [{"role": "user", "content": QUESTION}, {"role": "assistant", "content": REPLY}] * 2
#: Spelled as only control tokens are: <|im_end|>, <｜User｜>, <|turn>, <turn|>, <start_of_turn>, </s>.
MARKER = re.compile(r"<[|｜][\w▁:./-]{1,60}[|｜]?>|<[\w▁/]{1,60}[|｜]>|<(?:start|begin|end)_of_\w{1,40}>|</?s>")
#: Markers that these models learned as plain text. A template is excused only if one row holds all that are cut.
PLAIN_TEXT_MARKERS = {
    "Zephyr, TinyLlama, StableLM, Tülu, OLMo and Falcon 3": {"<|system|>", "<|user|>", "<|assistant|>"},
    "h2oGPT and Danube": {"<|system|>", "<|prompt|>", "<|answer|>"},
    "Pygmalion": {"<|system|>", "<|user|>", "<|model|>"},
}
JINJA_COMMENT = re.compile(r"\{#.*?(?:#\}|\Z)", re.DOTALL)
MOST_MARKERS = 500


@dataclass(frozen=True)
class TemplateFaults:
    #: Why the template can't be used as it is.
    damage: str | None = None
    #: The markers that aren't encoded as one token.
    cut_markers: tuple[str, ...] = ()
    #: The token that ends a reply, if generation doesn't stop at it.
    missing_stop_id: int | None = None


#: The last template tried with each tokenizer, since every keystroke and every line of a set asks again.
_latest: WeakKeyDictionary[Tokenizer, tuple[str, TemplateFaults]] = WeakKeyDictionary()


def template_faults(template: TemplateFormat) -> TemplateFaults:
    source, faults = _latest.get(template.tokenizer, (None, TemplateFaults()))
    if source != template.source:
        faults = _find_faults(template)
        _latest[template.tokenizer] = template.source, faults
    return faults


def missing_stop_message(tokenizer: Tokenizer, token_id: int) -> str:
    (token,) = tokenizer.convert_ids_to_tokens([token_id])
    stops = tokenizer.info.stop_tokens
    if stops and stops.file.lower().endswith(".gguf"):
        remedy = f"Set tokenizer.ggml.eot_token_id to {token_id} in {stops.file}."
    elif stops and stops.key.endswith("_id"):
        remedy = f"Set {stops.key} to {[token_id, *stops.ids]} in {stops.file}."
    else:
        remedy = f"Set eos_token_id to {[token_id, *(stops.ids if stops else ())]} in generation_config.json."
    return (
        f"The template ends a reply with {token} (id {token_id}), which is not a stop token, "
        f"so the model goes on writing. {remedy}"
    )


def cut_markers_message(tokenizer: Tokenizer, markers: list[str]) -> str:
    known_ids = [token_id for token_id in map(tokenizer.engine.token_id, markers) if token_id is not None]
    gguf = next((file for file in tokenizer.info.files if file.lower().endswith(".gguf")), None)
    if gguf and len(known_ids) == len(markers):
        ids = first_few(list(map(str, known_ids)), 8)
        remedy = f"Set tokenizer.ggml.token_type to 3 (control) in {gguf} for the ids {ids}."
    elif gguf:
        remedy = f"Set tokenizer.chat_template in {gguf} to the model's own template."
    else:
        remedy = (
            "Use the model's own chat_template, or list them under additional_special_tokens in "
            "tokenizer_config.json and train their embeddings."
        )
    return f"The template's markers are cut into pieces, as plain text is: {first_few(markers, 8)}. {remedy}"


def _find_faults(template: TemplateFormat) -> TemplateFaults:
    try:
        opened = template.render(Conversation(MESSAGES[:1])).text
        closed = Conversation(MESSAGES, add_generation_prompt=False)
        rendered = template.render(closed)
        survey = template.survey(closed, rendered)
    except ExplorerError as error:
        return TemplateFaults(damage=_pasting_damage(template.source, "\\n") or str(error))
    text = rendered.text
    damage = _pasting_damage(template.source, text)
    if not damage and QUESTION not in opened:
        damage = f"It leaves the user's message out of the prompt, which is {shorten(opened, 40)!r}."
    endings = [text[start:end].partition(REPLY)[2] for start, end in survey.assistant_spans]
    return TemplateFaults(damage, _cut_markers(template, text + opened), _missing_stop_id(template.tokenizer, endings))


def _pasting_damage(source: str, rendered: str) -> str | None:
    """The signs of a template that was copied out of a JSON file as it stood there."""
    source = source.strip()
    if source.startswith(('"', '\\"')) and source.rstrip(",").endswith('"'):
        return "It is inside the quotes of the JSON that it was copied from. Unescape it as a JSON string."
    if "\n" not in source and "\\n" in rendered and "\\n" in re.sub(r"\{[{%].*?(?:[%}]\}|\Z)", "", source):
        return "It holds \\n where it should hold line breaks, as JSON spells them. Unescape it as a JSON string."
    if "\\n" in rendered and "\n" not in rendered and "\\\\n" in source:
        return "It writes \\n where it should write line breaks. Unescape it as a JSON string."
    return None


def _cut_markers(template: TemplateFormat, rendered: str) -> tuple[str, ...]:
    engine = template.tokenizer.engine
    # Rendered too, since a template may put a marker together from the role's name.
    text = JINJA_COMMENT.sub("", template.source) + rendered
    entries = [tag for tag in dict.fromkeys(TAG.findall(text)) if engine.token_id(tag) is not None]
    rendered_ids = engine.encode(rendered).tolist()
    cut = []
    for marker in list(dict.fromkeys(MARKER.findall(text) + entries))[:MOST_MARKERS]:
        token_id = engine.token_id(marker)
        if token_id is None:
            is_cut = True
        elif marker in rendered:
            is_cut = rendered_ids.count(token_id) < rendered.count(marker)
        else:
            is_cut = token_id not in engine.encode(marker)
        if is_cut:
            cut.append(marker)
    is_excused = set(cut).isdisjoint(entries) and any(set(cut) <= row for row in PLAIN_TEXT_MARKERS.values())
    return () if is_excused else tuple(cut)


def _missing_stop_id(tokenizer: Tokenizer, endings: list[str]) -> int | None:
    """`endings` are what the assistant writes after the text of each reply.

    The last reply's counts, since gpt-oss ends earlier ones otherwise. GLM writes nothing there, and stops at the
    next turn's marker.
    """
    engine = tokenizer.engine
    stop_ids = tokenizer.info.stop_tokens.ids if tokenizer.info.stop_tokens else ()
    for ending in reversed(endings):
        marker_ids = [token_id for token_id in map(engine.token_id, TAG.findall(ending)) if token_id is not None]
        if marker_ids:
            return marker_ids[-1] if set(stop_ids).isdisjoint(marker_ids) else None
    return None
