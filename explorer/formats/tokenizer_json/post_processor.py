"""What a tokenizer.json's post-processor inserts."""

from explorer.core.backend.steps import Step, Steps
from explorer.core.engine import Engine
from explorer.core.errors import ExplorerError
from explorer.core.frame import Frame, Slot

SEQUENCES = {"A": 0, "B": 1}


def read_frame(post_processor: Steps, engine: Engine, file: str) -> Frame:
    # ByteLevel only trims offsets.
    inserting = [step for step in post_processor if step["type"] != "ByteLevel"]
    if len(inserting) > 1:
        raise ExplorerError(f"{file} has {len(inserting)} post-processors that insert tokens. Keep one of them there.")
    try:
        frame = _frame(inserting[0]) if inserting else Frame()
        inserted = {token_id for slot in frame.single + frame.pair for token_id in slot.ids}
        if not all(
            type(number) is int for number in (*inserted, *(slot.type_id for slot in frame.single + frame.pair))
        ):
            raise TypeError
    except (KeyError, TypeError, AttributeError, IndexError):
        raise ExplorerError(f"The post-processor in {file} is of no known kind. Fetch the file again.") from None
    if [slot.sequence for slot in frame.single if slot.sequence is not None] != [0]:
        raise ExplorerError(f"The post-processor in {file} should have one place for a single text. Correct it there.")
    for token_id in inserted - engine.added_tokens.keys():
        if not 0 <= token_id < len(engine.vocabulary) or not engine.vocabulary.present[token_id]:
            raise ExplorerError(
                f"The post-processor in {file} inserts id {token_id}, which no token has. Correct it there."
            )
    return frame if frame.pair else Frame(frame.single)


def _frame(step: Step) -> Frame:
    if step["type"] == "TemplateProcessing":
        single, pair = (tuple(_slot(piece, step) for piece in step.get(layout, ())) for layout in ("single", "pair"))
        return Frame(single, pair)
    cls, sep = (step["cls"][1],), (step["sep"][1],)
    single = (Slot(cls), Slot(sequence=0), Slot(sep))
    second_texts = {
        "BertProcessing": (Slot(sequence=1, type_id=1), Slot(sep, type_id=1)),
        "RobertaProcessing": (Slot(sep), Slot(sequence=1), Slot(sep)),
    }
    return Frame(single, single + second_texts[step["type"]])


def _slot(piece: Step, template: Step) -> Slot:
    if text := piece.get("Sequence"):
        return Slot(sequence=SEQUENCES[text["id"]], type_id=text["type_id"])
    if token := piece.get("SpecialToken"):
        return Slot(tuple(template["special_tokens"][token["id"]]["ids"]), type_id=token["type_id"])
    # Version 2.0.
    if "seq" in piece:
        return Slot(sequence=SEQUENCES[piece["seq"]], type_id=piece.get("type_id") or 0)
    return Slot(tuple(piece["ids"]), type_id=piece.get("type_id") or 0)
