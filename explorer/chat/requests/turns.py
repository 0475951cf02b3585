"""Which of a request's messages can be dropped, and which must go together."""

from explorer.chat.conversation import SYSTEM_ROLES
from explorer.chat.requests.request import Request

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
            groups += [step for step in turn[:-1] if not is_pinned(step) and questions.isdisjoint(step)]
        else:
            groups.append([index for step in turn for index in step])
    return groups


def _questions(request: Request) -> set[int]:
    """The user's messages, less the text that comes in one item with a tool's result."""
    messages = list(zip(request.conversation.messages, request.origins, strict=True))
    result_items = {item for message, origin in messages if message["role"] in RESULT_ROLES for item in origin}
    return {
        index
        for index, (message, origin) in enumerate(messages)
        if message["role"] == "user" and result_items.isdisjoint(origin)
    }


def _steps(request: Request) -> list[Step]:
    steps: list[Step] = []
    holder_of: dict[str, int] = {}
    last_origin: list[int] = []
    for index, message in enumerate(request.conversation.messages):
        if message["role"] in SYSTEM_ROLES:
            continue
        detail, origin = request.detail(index), request.origins[index]
        # The earliest message that this one can't be without.
        needed = min((holder_of[each] for each in detail.refers_to if each in holder_of), default=index)
        if steps and (message["role"] in RESULT_ROLES or (origin and origin[0] in last_origin)):
            needed = min(needed, steps[-1][-1])
        steps.append([index])
        while steps[-1][0] > needed:
            later = steps.pop()
            steps[-1] += later
        holder_of |= dict.fromkeys(detail.ids, index)
        last_origin = origin
    return steps
