"""Which of a request's messages can be dropped, and which must go together."""

from explorer.chat.conversation import SYSTEM_ROLES
from explorer.chat.requests.request import Request, Shape

RESULT_ROLES = ("tool", "ipython", "observation")
#: Messages that stay or go together: one, with the results of its calls and whatever shares their items.
Step = list[int]


def droppable(request: Request) -> list[list[int]]:
    """Groups of messages in the order to drop them: each earlier turn, then the earlier steps of the last one.

    An agent's run is one question and many calls, so it could not be shortened by whole turns alone. A turn that
    holds a summary, or a change of tools, is shortened in the same way.
    """
    questions = _questions(request)
    turns: list[list[Step]] = []
    for step in _steps(request):
        follows_question = bool(turns) and turns[-1][-1][-1] in questions
        if not turns or (step[0] in questions and not follows_question):
            turns.append([])
        turns[-1].append(step)

    def is_pinned(step: Step) -> bool:
        return any(request.detail(index).is_pinned for index in step)

    groups = []
    for turn in turns:
        if turn is turns[-1] or any(map(is_pinned, turn)):
            replies = [step for step in turn if questions.isdisjoint(step)]
            kept = [turn[-1], *_only_thinking(request, replies)]
            groups += [step for step in replies if step not in kept and not is_pinned(step)]
        else:
            groups.append([index for step in turn for index in step])
    return groups


def _only_thinking(request: Request, replies: list[Step]) -> list[Step]:
    """Claude's turn must open with its thinking. Where later steps have none, the first can't be dropped."""
    thinks = [request.detail(step[0]).reasoning in ("signed", "encrypted") for step in replies]
    if request.shape in (Shape.ANTHROPIC, Shape.BEDROCK) and thinks and thinks[0] and not all(thinks):
        return replies[:1]
    return []


def _screenshots(request: Request) -> set[int]:
    """Chat Completions takes no image in a result, so agents send it in a user's message just after."""
    messages = request.conversation.messages
    with_images = {image.message for image in request.images if image.message > 0}
    return {n for n in with_images if messages[n]["role"] == "user" and messages[n - 1]["role"] in RESULT_ROLES}


def _questions(request: Request) -> set[int]:
    """The user's messages, less screenshots and the text that comes in one item with a tool's result."""
    messages = list(zip(request.conversation.messages, request.origins, strict=True))
    result_items = {item for message, origin in messages if message["role"] in RESULT_ROLES for item in origin}
    return {
        index
        for index, (message, origin) in enumerate(messages)
        if message["role"] == "user" and result_items.isdisjoint(origin)
    } - _screenshots(request)


def _steps(request: Request) -> list[Step]:
    steps: list[Step] = []
    holder_of: dict[str, int] = {}
    last_origin: list[int] = []
    screenshots = _screenshots(request)
    for index, message in enumerate(request.conversation.messages):
        if message["role"] in SYSTEM_ROLES:
            continue
        detail, origin = request.detail(index), request.origins[index]
        # The earliest message that this one can't be without.
        needed = min((holder_of[each] for each in detail.refers_to if each in holder_of), default=index)
        is_result = message["role"] in RESULT_ROLES or index in screenshots
        if steps and (is_result or (origin and origin[0] in last_origin)):
            needed = min(needed, steps[-1][-1])
        steps.append([index])
        while steps[-1][0] > needed:
            later = steps.pop()
            steps[-1] += later
        holder_of |= dict.fromkeys(detail.ids, index)
        last_origin = origin
    return steps
