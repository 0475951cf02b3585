import json
import random

import pytest

import explorer
from explorer import ExplorerError
from explorer.chat.images.rules import FAMILIES
from explorer.reports.chat import prompt_json
from tests.support import chats, tiny
from tests.support.chats import assistant, calling, image, linked_image, result, text, user
from tests.support.reference import in_reference

RNG = random.Random(0)
SIZES = [(1, 1), (27, 29), (42, 70), (336, 336), (337, 672), (1025, 513), (1920, 1080), (9, 1700), (2100, 11)]
SIZES += [(RNG.randint(15, 1300), RNG.randint(15, 1300)) for _ in range(9)]
CLIP = {"size": {"shortest_edge": 336}, "crop_size": {"height": 336, "width": 336}, "do_center_crop": True}
LLAVA = {"patch_size": 14, "num_additional_image_tokens": 1, "vision_feature_select_strategy": "default"}
SMOL = {"size": {"longest_edge": 1024}, "max_image_size": {"longest_edge": 256}}
QWEN3 = {"patch_size": 16, "size": {"shortest_edge": 65536, "longest_edge": 1048576}}
GEMMA = {"boi_token": "<start_of_image>", "image_token": "<image_soft_token>", "eoi_token": "<end_of_image>"}
GEMMA4 = {"boi_token": "<|image>", "image_token": "<|image|>", "eoi_token": "<image|>"}
AUDIO = {"boa_token": "<a>", "audio_token": "<audio>", "eoa_token": "</a>"}
INTERN = {"start_image_token": "<img>", "end_image_token": "</img>", "context_image_token": "<IMG_CONTEXT>"}
#: The processor, its image processor, the settings of each, and the tokenizer's roles.
CASES = [
    ("Qwen2VL", "Qwen2VL", {}, {}, {}),
    ("Qwen2_5_VL", "Qwen2VL", {}, {"min_pixels": 200704, "max_pixels": 401408}, {}),
    ("Qwen3VL", "Qwen2VL", {}, QWEN3, {}),
    ("Glm4v", "Glm4v", {}, {"size": {"shortest_edge": 12544, "longest_edge": 1605632}}, {}),
    ("Glm46V", "Glm46V", {}, {}, {}),
    ("Gemma3", "Gemma3", {"image_seq_length": 9}, {"do_pan_and_scan": True}, GEMMA),
    ("Gemma3n", "Siglip", {}, {}, GEMMA | AUDIO),
    ("Gemma4", "Gemma4", {}, {"max_soft_tokens": 140}, GEMMA4),
    ("Idefics3", "Idefics3", {}, {}, {}),
    ("Idefics3", "Idefics3", {"image_seq_len": 5}, {"do_image_splitting": False}, {}),
    ("SmolVLM", "SmolVLM", {"image_seq_len": 64}, SMOL, {}),
    ("SmolVLM", "SmolVLM", {"image_seq_len": 3}, SMOL | {"do_resize": False}, {}),
    ("Pixtral", "Pixtral", {}, {}, {}),
    ("Pixtral", "Pixtral", {"patch_size": 14, "spatial_merge_size": 2}, {"size": {"longest_edge": 1540}}, {}),
    ("Llava", "CLIP", LLAVA, CLIP, {}),
    ("Llava", "Siglip", {"patch_size": 14}, {"size": {"height": 384, "width": 384}}, {}),
    ("Llava", "Siglip", {"patch_size": 14}, {"size": {"height": 224, "width": 448}}, {}),
    ("LlavaNext", "LlavaNext", LLAVA, CLIP, {}),
    ("LlavaOnevision", "LlavaOnevision", {"num_image_tokens": 729, "vision_aspect_ratio": "anyres_max_4"}, {}, {}),
    ("InternVL", "GotOcr2", {}, {"size": {"height": 448, "width": 448}}, INTERN | {"video_token": "<video>"}),
]
#: Each processor saves its own files, and then runs on blank images as far as the text that it would tokenize.
PROCESSORS = """
import importlib, transformers
from PIL import Image
from transformers.models.smolvlm import processing_smolvlm
processing_smolvlm.num2words = str  # Only videos need it, as they do PyTorch.
transformers.ProcessorMixin.check_argument_for_proper_class = lambda *_: None
# Pixtral's processor imports one function from the PyTorch module, and the Pillow one has it too.
PIXTRAL = "transformers.models.pixtral."
sys.modules[PIXTRAL + "image_processing_pixtral"] = importlib.import_module(PIXTRAL + "image_processing_pil_pixtral")
pixtral = importlib.import_module(PIXTRAL + "processing_pixtral")
answer = []
for folder, (name, image_name, own, settings, _) in request["cases"]:
    kind = getattr(pixtral if name == "Pixtral" else transformers, name + "Processor")
    images = getattr(transformers, image_name + "ImageProcessorPil")(**settings, do_normalize=False, do_rescale=False)
    given = {"image_processor": images, "tokenizer": transformers.AutoTokenizer.from_pretrained(folder)}
    processor = kind(**dict.fromkeys(kind.get_attributes()) | given, **own)
    with open(folder + "/processor_config.json", "w") as file:
        file.write(processor.to_json_string())
    options = processor._merge_kwargs()["images_kwargs"] | {"return_tensors": "np", "resample": Image.NEAREST}
    written = [processor._process_images([[Image.new("RGB", size)]], **options)[1][0] for size in request["sizes"]]
    answer.append([processor.image_token, written])
"""
#: Llama 4's choice of tiles uses four of PyTorch's functions, which NumPy has too.
LLAMA4 = """
import ast, collections, pathlib, types, numpy, transformers
source = pathlib.Path(transformers.__file__).parent / "models/llama4/image_processing_llama4.py"
wanted = ("get_factors", "find_supported_resolutions", "get_best_fit")
code = [node for node in ast.parse(source.read_text()).body if getattr(node, "name", "") in wanted]
for function in code:
    function.decorator_list = []
scope = {"torch": numpy, "defaultdict": collections.defaultdict}
exec("from __future__ import annotations\\n" + "\\n".join(map(ast.unparse, code)), scope)
canvases = numpy.array(scope["find_supported_resolutions"](16, types.SimpleNamespace(height=336, width=336)))
write = transformers.Llama4Processor._prompt_split_image
answer = [
    [write(None, scope["get_best_fit"]((h, w), canvases, largest) // 336, 144) for w, h in request]
    for largest in (False, True)
]
"""


def showing(placeholder):
    return "{% for part in messages[0].content %}{{ part.text or '" + placeholder + "' }}{% endfor %}"


def written(tokenizer, placeholder, sizes):
    return [tokenizer.chat([user([image(*size)])], template=showing(placeholder)).text for size in sizes]


def test_each_family_writes_what_its_processor_does(tmp_path):
    folders = []
    for number, (name, *_, roles) in enumerate(CASES):
        specials = list(dict.fromkeys([FAMILIES[f"{name}Processor"].placeholder, *roles.values()]))
        spec = tiny.byte_bpe(specials=specials)
        folders.append(tiny.write_folder(tmp_path / str(number), spec, extra_special_tokens=roles))
    cases = list(zip(map(str, folders), CASES, strict=True))
    for (folder, case), (placeholder, theirs) in zip(
        cases, in_reference(PROCESSORS, {"cases": cases, "sizes": SIZES}), strict=True
    ):
        ours = written(explorer.load(folder), placeholder, SIZES)
        assert [size for size, a, b in zip(SIZES, ours, theirs, strict=True) if a != b] == [], case


def test_llama4_tiles_as_its_processor_does(tmp_path):
    sizes = [*SIZES, (672, 672), (1344, 1345), (6000, 300)]
    for largest, theirs in zip((False, True), in_reference(LLAMA4, sizes), strict=True):
        folder = chats.vision_folder(
            tmp_path / str(largest), processor_class="Llama4Processor", resize_to_max_canvas=largest
        )
        assert written(explorer.load(folder), "<|image|>", sizes) == theirs


def test_smolvlm_gives_its_processors_ids():
    repo, sizes = "HuggingFaceTB/SmolVLM-256M-Instruct", [(1920, 1080), (333, 1001), (17, 9)]
    try:
        tokenizer = explorer.load(repo)
    except ExplorerError as error:
        pytest.skip(str(error))
    code = """
import transformers
from PIL import Image
from transformers.models.smolvlm import processing_smolvlm
processing_smolvlm.num2words = str
parts = [{"type": "text", "text": "See"}, *({"type": "image", "image": Image.new("RGB", size)} for size in request[1])]
processor = transformers.AutoProcessor.from_pretrained(request[0])
ids = processor.apply_chat_template([{"role": "user", "content": parts}], add_generation_prompt=True, tokenize=True)
answer = list(map(int, ids[0]))
"""
    prompt = tokenizer.chat([user([text("See"), *(image(*size) for size in sizes)])])
    assert prompt.ids.tolist() == in_reference(code, [repo, sizes])


@pytest.fixture(scope="module")
def vision(tmp_path_factory):
    return explorer.load(chats.vision_folder(tmp_path_factory.mktemp("vision")))


def sizes_of(prompt, kind):
    assert sum(part.token_count for part in prompt.parts) == len(prompt)
    return [part.token_count for part in prompt.parts if part.kind == kind]


def test_each_image_is_a_part_and_the_others_stay_in_place(vision):
    messages = [
        user([text("A"), image(280, 140), text("B")]),
        calling("1"),
        result("1", [image(56, 84)]),
        assistant("C"),
    ]
    prompt = vision.chat(messages, add_generation_prompt=False)
    assert sizes_of(prompt, "image") == [50, 6] and len(prompt) == len(prompt.ids)
    assert vision.decode(prompt.ids[prompt.part_numbers == 0]) == "AB"
    assert vision.decode(prompt.labels[prompt.labels >= 0]).endswith("<|im_end|>C<|im_end|>")
    assert (prompt.uncounted, prompt.warnings) == ([], [])


def test_a_typed_placeholder_is_no_image(vision):
    prompt = vision.chat([user([text("<|image_pad|>"), image(280, 140)])])
    assert (sizes_of(prompt, "message"), sizes_of(prompt, "image")) == ([1], [50])
    assert [warning.code for warning in prompt.warnings] == ["control-token-in-content"]


def test_an_image_that_the_template_does_not_show_is_uncounted(vision):
    only_users = chats.VISION.replace('part.type == "image"', 'part.type == "image" and m.role == "user"')
    messages = [user("Q"), calling("1"), result("1", [image(56, 84)]), user([image(280, 140)])]
    prompt = vision.chat(messages, template=only_users)
    assert sizes_of(prompt, "image") == [0, 50]
    assert [(item.place, "doesn't show" in item.why) for item in prompt.uncounted] == [("messages[2].content[0]", True)]


def test_plain_text_reaches_a_template_that_reads_only_parts(vision):
    assert (
        vision.chat([user("Hi")], template=showing("?").replace("messages[0].content", "messages[0]['content']")).text
        == "Hi"
    )


def test_a_lower_bound_never_fits_until_a_size_is_assumed(vision):
    messages = [user([linked_image(), image(280, 140), {"type": "input_audio", "input_audio": {}}])]
    bound = vision.chat(messages, context_window=1000)
    assert (bound.is_lower_bound, bound.fits, bound.remaining, len(bound.uncounted)) == (True, None, None, 2)
    assert bound.size == f"at least {len(bound.ids)} tokens" and sizes_of(bound, "image") == [1, 50]
    assert vision.chat(messages, context_window=10).fits is False
    assumed = vision.chat(messages, context_window=1000, assume=100)
    assert (len(assumed), assumed.fits, sizes_of(assumed, "image")) == (len(bound) + 200, True, [101, 50])
    assert vision.chat(messages, context_window=1000, assume=500).fits is False


@pytest.mark.parametrize(
    ("settings", "size", "why"),
    [
        ({"processor_class": "OtherProcessor"}, (50, 50), "no processor files of a known"),
        ({"patch_size": 0}, (50, 50), "no usable patch_size"),
        ({"max_pixels": "many"}, (50, 50), "no usable max_pixels"),
        ({"processor_class": "Llama4Processor", "max_patches": 10**9}, (50, 50), "no usable max_patches"),
        ({}, (1, 300), "200 times"),
        ({"processor_class": "PixtralProcessor", "do_resize": False}, (50, 50), "leaves resizing"),
        ({"processor_class": "Gemma4Processor", "do_resize": False}, (50, 50), "leaves resizing"),
        ({"processor_class": "PixtralProcessor", "size": {"height": 512, "width": 512}}, (50, 50), "no longest_edge"),
    ],
)
def test_what_the_processor_would_refuse_is_uncounted(tmp_path, settings, size, why):
    family = FAMILIES.get(settings.get("processor_class"), FAMILIES["Qwen2VLProcessor"])
    folder = chats.vision_folder(tmp_path, showing(family.placeholder), **settings)
    (item,) = explorer.load(folder).chat([user([image(*size)])]).uncounted
    assert why in item.why


def test_a_null_crop_size_is_no_crop(tmp_path):
    size = {"height": 384, "width": 384}
    folder = chats.vision_folder(tmp_path, processor_class="LlavaProcessor", size=size, crop_size=None)
    (folder / "processor_config.json").write_text(json.dumps({"patch_size": 14}))
    assert written(explorer.load(folder), "<image>", [(50, 50)]) == ["<image>" * 27 * 27]


def test_the_tokens_that_images_become_are_bounded(tmp_path):
    tokenizer = explorer.load(chats.vision_folder(tmp_path, min_pixels=10**12, max_pixels=10**12))
    with pytest.raises(ExplorerError, match="prompt's images is over the limit"):
        tokenizer.chat([user([image(50, 50)])])


def test_the_model_type_names_the_processor_where_the_files_do_not(tmp_path):
    folder = chats.vision_folder(tmp_path, processor_class=None)
    (folder / "config.json").write_text(json.dumps({"model_type": "qwen2_vl"}))
    assert sizes_of(explorer.load(folder).chat([user([image(280, 140)])]), "image") == [50]


def test_a_path_is_read_only_from_a_given_folder(vision, tmp_path):
    (tmp_path / "a.png").write_bytes(chats.png(280, 140))
    messages = [user([{"type": "image", "path": str(tmp_path / "a.png")}])]
    assert vision.chat(messages).is_lower_bound
    assert sizes_of(vision.chat(messages, image_folder=tmp_path), "image") == [50]


def test_a_smaller_size_saves_what_is_said(vision):
    prompt = vision.chat([user([image(1920, 1080)])])
    (smaller,) = prompt_json(prompt)["smaller_images"]
    assert (
        len(prompt) - len(vision.chat([user([image(smaller["width"], smaller["height"])])])) == smaller["saved"] > 600
    )
