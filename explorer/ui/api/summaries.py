"""Short results for MCP, since an agent pays for every token that it reads."""

from typing import Any

from explorer.reports.bulk import Coded

Json = dict[str, Any]
TOKENS_SHOWN = 50
ITEMS_SHOWN = 5
#: Of one difference between two tokenizers.
CHARACTERS_SHOWN = 60


def _summary(result: Json, *, left_out: tuple[str, ...] = (), most: int = ITEMS_SHOWN, **replaced: Any) -> Json:
    """The result without what is empty or `left_out`, and with only the first items of each list but `notes`.

    Its `more` names the fields that aren't whole.
    """
    summary, more = {}, []
    for name, whole in result.items():
        value = replaced.get(name, whole)
        is_list = hasattr(value, "__len__") and not isinstance(value, str | dict)
        if value is None or (is_list and not len(value)):
            continue
        is_cut = is_list and len(value) > most and name != "notes"
        if name in left_out or name in replaced or is_cut:
            more.append(name)
        if name not in left_out:
            summary[name] = _first(value, most) if is_cut else value
    return summary | {"more": more} if more else summary


def _first(values: Any, count: int) -> Any:
    return Coded(values.codes[:count], values.value) if isinstance(values, Coded) else values[:count]


def tokens_summary(result: Json) -> Json:
    return _summary(result, left_out=("offsets", "byte_offsets", "special_tokens_mask", "kinds"), most=TOKENS_SHOWN)


def files_summary(result: Json) -> Json:
    return _summary(result, most=2 * ITEMS_SHOWN) | {
        "file_count": len(result["files"]),
        "skipped_count": len(result["skipped"]),
    }


def comparison_summary(result: Json) -> Json:
    costliest = [
        {"text": cost["text"][:CHARACTERS_SHOWN], "times": cost["times"]}
        | {side: len(cost[side]["tokens"]) for side in "ab"}
        for cost in result["costliest"]
    ]
    return _summary(result, left_out=("differences",), costliest=costliest)


def info_summary(result: Json) -> Json:
    roles = {role: token["token"] for token in result["special_tokens"] for role in token["roles"]}
    return _summary(result, left_out=("files",), special_tokens=dict(list(roles.items())[: 2 * ITEMS_SHOWN]))
