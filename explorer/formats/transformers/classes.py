"""The one table of transformers' tokenizer classes. To support another class, give it a row."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from explorer.core.backend.spec import Spec
from explorer.core.backend.steps import split_step
from explorer.formats.tiktoken.split_patterns import QWEN
from explorer.formats.transformers import builders, characters, layouts, python_classes, whisper
from explorer.formats.transformers import sentencepiece_rules as rules
from explorer.formats.transformers.builders import (
    CHARACTERS,
    LINES,
    MERGES,
    SPACED_MASK,
    STRIPPING,
    VocabFiles,
    byte_level,
)
from explorer.formats.transformers.config import ROLES, ModelConfig
from explorer.formats.transformers.sentencepiece_rules import SentencePieceRules


@dataclass(frozen=True)
class TokenizerClass:
    #: Without "Tokenizer". Empty where the files name no class with rules of its own.
    name: str
    #: The values of config.json's `model_type` that lead to it.
    model_types: str = ""
    #: Its BOS, EOS, UNK, SEP, PAD, CLS and MASK tokens, where the files name none. A dash is no token.
    tokens: str = "- - - - - - -"
    #: How it reads vocab.txt, vocab.json or no file. Its engine may have a pre-tokenizer in Python: see `python_step`.
    vocab_files: VocabFiles | None = None
    #: What it does around a SentencePiece model. A function reads the class's settings.
    sentencepiece: SentencePieceRules | Callable[[ModelConfig], SentencePieceRules] | None = None
    pads_left: bool = False
    #: Why it can't be run exactly here. Such a class doesn't follow a tokenizer.json even if there is one.
    refusal: str = ""
    #: Where transformers 5 differs from the original, in a folder with no tokenizer.json.
    remark: str = ""
    #: Says where transformers 5 cuts otherwise than a tokenizer.json, because it rebuilds the pipeline.
    rebuilds: Callable[[Spec], str | None] | None = None

    @property
    def full_name(self) -> str:
        return f"{self.name[:80]}Tokenizer"

    @property
    def roles(self) -> dict[str, str]:
        return {role: token for role, token in zip(ROLES, self.tokens.split(" "), strict=True) if token != "-"}


def class_of(config: ModelConfig) -> TokenizerClass:
    """As AutoTokenizer resolves it. A class that has no row gets one with only its name."""
    if not config.named_class:
        return BY_MODEL_TYPE.get(config.model_type or "", TokenizerClass(""))
    name = config.named_class.removesuffix("Fast")
    name = "" if name in GENERIC else name.removesuffix("Tokenizer")
    return CLASSES.get(name, TokenizerClass(name))


def _gpt2_rebuilds(spec: Spec) -> str | None:
    types = [step["type"] for step in spec.pre_tokenizer]
    if "Digits" in types:
        return "leaves out the step that cuts out digits, and so cuts the spaces before a number differently"
    return None


def _llama_rebuilds(spec: Spec) -> str | None:
    if any(step["type"] == "Prepend" for step in spec.normalizer):
        return "puts no ▁ before text that starts with a space, at the start or after a special token"
    return None


#: The classes that hold no rules of their own: all is in the files.
GENERIC = {"PreTrainedTokenizer", "TokenizersBackend", "PythonBackend", "MistralCommonBackend"}

ROBERTA_TOKENS = "<s> </s> <unk> </s> <pad> <s> <mask>"
BERT_TOKENS = "- - [UNK] [SEP] [PAD] [CLS] [MASK]"
ALBERT_TOKENS = "[CLS] [SEP] <unk> [SEP] <pad> [CLS] [MASK]"
T5_TOKENS = "- </s> <unk> - <pad> - -"
GPT2_TOKENS = "<|endoftext|> <|endoftext|> <|endoftext|> - - - -"
XLM_TOKENS = "<s> - <unk> </s> <pad> </s> <special1>"
PLAIN_TOKENS = "<s> </s> <unk> - <pad> - -"

MOSES = "cuts words with Moses"
JIEBA = "cuts words with jieba"
PHONEMES = "turns text into phonemes with a separate program"
NOT_TEXT = "takes a table or music, not a text"
REWRITES = "rewrites the text with its own Python code"

_LOSES = "These are the ids the model was trained on. Without a tokenizer.json, transformers 5.27 loses "
LOSES_FRAME, LOSES_ORDER = _LOSES + "the tokens around a text.", _LOSES + "the order of the ids."

#: Many classes are one of these under a name of their own.
BERT = partial(TokenizerClass, tokens=BERT_TOKENS, vocab_files=VocabFiles(LINES, builders.wordpiece, layouts.BERT))
ROBERTA = partial(TokenizerClass, tokens=ROBERTA_TOKENS, vocab_files=VocabFiles(MERGES, byte_level(), layouts.ROBERTA))

_ROWS = (
    TokenizerClass("Albert", "albert yoso", tokens=ALBERT_TOKENS, sentencepiece=rules.albert),
    *(
        TokenizerClass(name, tokens="<s> </s> <unk> - - - -", sentencepiece=SentencePieceRules(adds_bos=True))
        for name in ("BaiChuan", "Baichuan")
    ),
    ROBERTA("Bart", "florence2"),
    TokenizerClass(
        "Barthez",
        "barthez",
        tokens=ROBERTA_TOKENS,
        sentencepiece=SentencePieceRules(layouts.BOS_EOS),
        remark=LOSES_FRAME,
    ),
    TokenizerClass(
        "Bartpho", "bartpho", tokens=ROBERTA_TOKENS, sentencepiece=replace(rules.XLM_ROBERTA, dictionary="dict.txt")
    ),
    BERT(
        "Bert",
        "align bark bert blip bros chinese_clip convbert distilbert electra ernie flava git grounding-dino "
        "layoutlm megatron-bert mm-grounding-dino nezha nomic_bert qdqbert realm retribert squeezebert tvp "
        "vilt visual_bert",
    ),
    TokenizerClass(
        "BertGeneration",
        "bert-generation",
        tokens="<s> </s> <unk> <::::> <pad> - -",
        sentencepiece=SentencePieceRules(layouts.NOTHING),
    ),
    TokenizerClass("BertJapanese", "bert-japanese", tokens=BERT_TOKENS, vocab_files=python_classes.BERT_JAPANESE),
    TokenizerClass("Bertweet", "bertweet", tokens=ROBERTA_TOKENS, vocab_files=python_classes.BERTWEET),
    TokenizerClass(
        "BigBird",
        "big_bird",
        tokens="<s> </s> <unk> [SEP] <pad> [CLS] [MASK]",
        sentencepiece=SentencePieceRules(layouts.BERT),
    ),
    TokenizerClass("BioGpt", "biogpt", tokens="<s> </s> <unk> </s> <pad> - -", vocab_files=python_classes.BIOGPT),
    TokenizerClass(
        "Blenderbot",
        "blenderbot",
        tokens=ROBERTA_TOKENS,
        vocab_files=VocabFiles(MERGES, byte_level(prefix_space=True), ("A eos", "A eos B:1 eos:1"), SPACED_MASK),
        remark="Blenderbot was trained with EOS after its input, so that is inserted. transformers 5 leaves it out.",
    ),
    TokenizerClass("BlenderbotSmall", "blenderbot-small", refusal=REWRITES),
    TokenizerClass(
        "ByT5",
        "byt5",
        tokens=T5_TOKENS,
        vocab_files=VocabFiles((), characters.byt5, layouts.EOS_UNLESS_TYPED, STRIPPING),
    ),
    TokenizerClass("Camembert", "camembert", tokens=ROBERTA_TOKENS, sentencepiece=rules.CAMEMBERT),
    TokenizerClass(
        "Canine",
        "canine",
        tokens="\ue000 \ue001 - \ue001 \0 \ue000 \ue003",
        vocab_files=VocabFiles((), characters.canine, layouts.ONE_TYPE, length=2048),
    ),
    TokenizerClass("ChatGLM", tokens="- </s> <unk> - <unk> - -", sentencepiece=rules.chatglm, pads_left=True),
    TokenizerClass("ChatGLM4", pads_left=True),
    TokenizerClass(
        "CLIP",
        "aimv2 clip clipseg groupvit omdet-turbo oneformer owlv2 owlvit sam3 sam3_video xclip",
        tokens="<|startoftext|> <|endoftext|> <|endoftext|> - <|endoftext|> - -",
        vocab_files=VocabFiles(MERGES, builders.clip, layouts.BOS_EOS),
    ),
    TokenizerClass("Clvp", "clvp", refusal=REWRITES),
    TokenizerClass("CodeGen", tokens=GPT2_TOKENS, vocab_files=VocabFiles(MERGES, byte_level())),
    TokenizerClass(
        "CodeLlama", "code_llama", tokens="<s> </s> <unk> - - - -", sentencepiece=rules.CODE_LLAMA, pads_left=True
    ),
    TokenizerClass(
        "Cohere",
        "aya_vision cohere cohere2",
        tokens="<BOS_TOKEN> <|END_OF_TURN_TOKEN|> <UNK> <SEP> <PAD> <CLS> <MASK_TOKEN>",
        vocab_files=VocabFiles(MERGES, byte_level(builders.DIGITS, nfc=True)),
        pads_left=True,
    ),
    BERT("ConvBert"),
    TokenizerClass("Cpm", "cpm", refusal=JIEBA),
    TokenizerClass("CpmAnt", "cpmant", refusal=JIEBA),
    TokenizerClass("CTRL", "ctrl", tokens="- - <unk> - - - -", vocab_files=python_classes.CTRL),
    TokenizerClass(
        "Deberta",
        "deberta",
        tokens="[CLS] [SEP] [UNK] [SEP] [PAD] [CLS] [MASK]",
        vocab_files=VocabFiles(MERGES, byte_level(), layouts.BERT),
        remark="DeBERTa was trained with one [SEP] between a pair, so one is inserted. transformers 5 inserts two.",
    ),
    TokenizerClass(
        "DebertaV2", "deberta-v2", tokens="[CLS] [SEP] [UNK] [SEP] [PAD] [CLS] [MASK]", sentencepiece=rules.deberta
    ),
    TokenizerClass(
        "Dia", "dia", tokens="- - <pad> - <pad> - -", vocab_files=VocabFiles((), characters.dia, ("A", "A B"))
    ),
    BERT("DistilBert"),
    BERT("DPRContextEncoder"),
    BERT("DPRQuestionEncoder", "dpr"),
    BERT("DPRReader"),
    BERT("Electra"),
    TokenizerClass("Ergo", "ergo", tokens="<bos> <ctrl100> <unk> - <pad> - -", pads_left=True),
    TokenizerClass(
        "Esm",
        "esm",
        tokens="- <eos> <unk> - <pad> <cls> <mask>",
        vocab_files=VocabFiles(LINES, characters.esm, ("cls A eos", "cls A eos B:1 eos:1")),
    ),
    TokenizerClass("Esmc", "esmc esmfold2", tokens="- <eos> <unk> - <pad> <cls> <mask>"),
    TokenizerClass("FastSpeech2Conformer", "fastspeech2_conformer", refusal=PHONEMES),
    TokenizerClass("Flaubert", "flaubert", tokens=XLM_TOKENS, vocab_files=python_classes.FLAUBERT),
    TokenizerClass("FNet", "fnet", tokens=ALBERT_TOKENS, sentencepiece=rules.albert, remark=LOSES_FRAME),
    TokenizerClass(
        "FSMT",
        "fsmt",
        tokens="<s> - <unk> </s> <pad> - -",
        vocab_files=python_classes.FSMT,
        remark="These are the ids of the source language. transformers decodes by vocab-tgt.json, which may differ.",
    ),
    TokenizerClass(
        "Funnel",
        "funnel",
        tokens="<s> </s> <unk> <sep> <pad> <cls> <mask>",
        vocab_files=VocabFiles(LINES, builders.funnel, ("cls:2 A sep", "cls:2 A sep B:1 sep:1")),
    ),
    TokenizerClass(
        "Gemma",
        "diffusion_gemma gemma gemma2 gemma3 gemma3_text gemma3n gemma3n_text recurrent_gemma shieldgemma2 "
        "t5gemma zaya",
        tokens="<bos> <eos> <unk> - <pad> - <mask>",
        sentencepiece=SentencePieceRules(),
        pads_left=True,
    ),
    TokenizerClass(
        "GPT2",
        "blip-2 codegen dbrx emu3 gpt2 gpt_neo gptj hyperclovax_vision_v2 instructblip instructblipvideo "
        "jais2 opt phi starcoder2",
        tokens=GPT2_TOKENS,
        vocab_files=VocabFiles(MERGES, byte_level()),
        rebuilds=_gpt2_rebuilds,
    ),
    TokenizerClass(
        "GPTNeoX",
        "falcon_mamba gpt_neox mamba mamba2 mpt olmo olmoe rwkv xlstm",
        tokens="<|endoftext|> <|endoftext|> <|endoftext|> - <|padding|> - -",
        vocab_files=VocabFiles(MERGES, byte_level(nfc=True)),
    ),
    TokenizerClass("GPTNeoXJapanese", "gpt_neox_japanese", refusal=REWRITES),
    TokenizerClass("GPTSw3", "gpt-sw3", tokens="<s> <|endoftext|> <unk> - <pad> - -", sentencepiece=rules.gpt_sw3),
    TokenizerClass(
        "Herbert",
        "herbert",
        tokens="- - <unk> </s> <pad> <s> <mask>",
        vocab_files=VocabFiles(MERGES, builders.whole_words(lowercase=False), layouts.BERT),
    ),
    *(
        TokenizerClass(name, tokens="<s> </s> <unk> - </s> - -", sentencepiece=rules.internlm)
        for name in ("InternLM", "InternLM2")
    ),
    TokenizerClass("Lasr", "lasr_ctc lasr_encoder", tokens=T5_TOKENS, sentencepiece=partial(rules.t5, order=1)),
    BERT("LayoutLM"),
    BERT("LayoutLMv2", "layoutlmv2"),
    TokenizerClass(
        "LayoutLMv3",
        "layoutlmv3",
        tokens=ROBERTA_TOKENS,
        vocab_files=VocabFiles(MERGES, byte_level(prefix_space=True), layouts.ROBERTA),
    ),
    TokenizerClass("LayoutXLM", "layoutxlm", tokens=ROBERTA_TOKENS, sentencepiece=rules.XLM_ROBERTA),
    ROBERTA("LED", "led"),
    TokenizerClass(
        "LLaMA",
        tokens="<s> </s> <unk> - - - -",
        sentencepiece=SentencePieceRules(spaces_each=None),
        pads_left=True,
        rebuilds=_llama_rebuilds,
    ),
    TokenizerClass(
        "Llama",
        "idefics idefics2",
        tokens="<s> </s> <unk> - - - -",
        sentencepiece=SentencePieceRules(spaces_each=None),
        pads_left=True,
        rebuilds=_llama_rebuilds,
    ),
    ROBERTA("Longformer"),
    TokenizerClass(
        "Luke",
        "luke",
        tokens=ROBERTA_TOKENS,
        vocab_files=VocabFiles(
            MERGES, byte_level(), layouts.ROBERTA, roles={"entity_1_token": "<ent>", "entity_2_token": "<ent2>"}
        ),
        remark="LUKE's entities have their own vocabulary. transformers 5 adds [PAD] and three more to the text's.",
    ),
    BERT("Lxmert", "lxmert"),
    TokenizerClass("M2M100", "m2m_100", tokens="<s> </s> <unk> </s> <pad> - -", sentencepiece=rules.m2m100),
    TokenizerClass(
        "Marian",
        "marian",
        tokens=T5_TOKENS,
        sentencepiece=SentencePieceRules(layouts.EOS_ONCE, dictionary="vocab.json", has_target_codes=True),
    ),
    TokenizerClass(
        "MarkupLM",
        "markuplm",
        tokens=ROBERTA_TOKENS,
        vocab_files=VocabFiles(MERGES, byte_level(), layouts.ONE_TYPE, SPACED_MASK),
    ),
    TokenizerClass("MBart", "mbart", tokens=ROBERTA_TOKENS, sentencepiece=rules.mbart),
    TokenizerClass("MBart50", "mbart50", tokens="- </s> <unk> </s> <pad> <s> <mask>", sentencepiece=rules.mbart50),
    TokenizerClass(
        "Mgpstr",
        "mgp-str",
        tokens="[GO] [s] [GO] - [GO] - -",
        vocab_files=VocabFiles(CHARACTERS, characters.mgp_str, layouts.NOTHING),
    ),
    TokenizerClass("MLuke", "mluke", tokens=ROBERTA_TOKENS, sentencepiece=rules.XLM_ROBERTA),
    BERT("MobileBert", "mobilebert"),
    TokenizerClass(
        "MPNet",
        "mpnet",
        tokens="<s> </s> [UNK] </s> <pad> <s> <mask>",
        vocab_files=VocabFiles(LINES, builders.wordpiece, layouts.ROBERTA, SPACED_MASK),
    ),
    TokenizerClass("MT5", tokens=T5_TOKENS, sentencepiece=rules.t5),
    ROBERTA("Mvp", "mvp"),
    TokenizerClass("MyT5", "myt5", refusal=REWRITES),
    TokenizerClass("Nllb", "nllb nllb-moe", tokens=ROBERTA_TOKENS, sentencepiece=rules.nllb),
    TokenizerClass("Nougat", "nougat pp_formulanet", tokens=PLAIN_TOKENS),
    TokenizerClass(
        "OpenAIGPT",
        "openai-gpt",
        tokens="- - <unk> - - - -",
        vocab_files=VocabFiles(MERGES, builders.whole_words(lowercase=True)),
    ),
    TokenizerClass(
        "Parakeet",
        "granite_speech5_ctc nemotron3_5_asr nemotron_asr_streaming omniasr_ctc parakeet_ctc parakeet_rnnt "
        "parakeet_tdt",
    ),
    TokenizerClass("Pegasus", "pegasus", tokens="- </s> <unk> - <pad> - <mask_2>", sentencepiece=rules.pegasus),
    TokenizerClass(
        "Perceiver",
        "perceiver",
        tokens="[BOS] [EOS] - [SEP] [PAD] [CLS] [MASK]",
        vocab_files=VocabFiles((), characters.perceiver, layouts.BERT, length=2048),
    ),
    TokenizerClass("Phobert", "phobert", tokens=ROBERTA_TOKENS, vocab_files=python_classes.PHOBERT),
    TokenizerClass("PLBart", "plbart", tokens=ROBERTA_TOKENS, sentencepiece=rules.plbart),
    TokenizerClass("Pop2Piano", refusal=NOT_TEXT),
    TokenizerClass(
        "ProphetNet", "prophetnet", tokens="- - [UNK] [SEP] [PAD] - [MASK]", vocab_files=python_classes.PROPHETNET
    ),
    TokenizerClass(
        "Qwen2",
        "audioflamingo3 colqwen2 cosmos3_omni dots3_note fun_asr_nano hunyuan_vl internvl lighton_ocr "
        "llava_onevision1_5 moss_transcribe_diarize ovis2 qianfan_ocr qwen2 qwen2_5_omni qwen2_5_vl "
        "qwen2_audio qwen2_moe qwen2_vl qwen3 qwen3_asr qwen3_moe qwen3_next qwen3_omni_moe qwen3_vl "
        "qwen3_vl_moe vibevoice",
        tokens="- <|endoftext|> <|endoftext|> - <|endoftext|> - -",
        vocab_files=VocabFiles(MERGES, byte_level(split_step(QWEN), nfc=True, use_regex=False)),
    ),
    TokenizerClass(
        "Qwen3_5",
        "qwen3_5 qwen3_5_moe qwen3_5_moe_text qwen3_5_text qwen4 qwen4_exp qwen4_moe qwen4_moe_text qwen4_text",
        tokens="- <|endoftext|> <|endoftext|> - <|endoftext|> - -",
        vocab_files=VocabFiles(MERGES, byte_level(split_step(builders.QWEN_3_5), nfc=True, use_regex=False)),
    ),
    TokenizerClass("Rag", "rag"),
    BERT("Realm"),
    TokenizerClass(
        "Reformer", "reformer", tokens="- </s> <unk> - - - -", sentencepiece=SentencePieceRules(layouts.NOTHING)
    ),
    TokenizerClass("RemBert", "rembert", tokens=ALBERT_TOKENS, sentencepiece=rules.rembert, remark=LOSES_FRAME),
    BERT("RetriBert"),
    ROBERTA(
        "Roberta", "bart bridgetower clap data2vec-text ibert lilt longformer mega mra roberta roberta-prelayernorm"
    ),
    TokenizerClass("RoCBert", "roc_bert", refusal=REWRITES),
    TokenizerClass(
        "RoFormer",
        "roformer",
        tokens=BERT_TOKENS,
        vocab_files=python_classes.ROFORMER,
        remark="RoFormer was trained on whole words. From a vocab.txt, transformers 5.27 cuts them into characters.",
    ),
    TokenizerClass(
        "SeamlessM4T",
        "seamless_m4t seamless_m4t_v2",
        tokens="<s> </s> <unk> </s> <pad> <s> -",
        sentencepiece=rules.seamless,
    ),
    TokenizerClass("Siglip", "siglip", tokens="- </s> <unk> - </s> - -", sentencepiece=rules.siglip),
    TokenizerClass(
        "Siglip2",
        "siglip2",
        tokens="<bos> <eos> <unk> - <pad> - <mask>",
        sentencepiece=SentencePieceRules(steps=[rules.LOWERCASE]),
        pads_left=True,
    ),
    TokenizerClass("Speech2Text", "speech_to_text", tokens=PLAIN_TOKENS, sentencepiece=rules.speech_to_text),
    TokenizerClass("SpeechT5", "speecht5", tokens=PLAIN_TOKENS, sentencepiece=rules.speecht5),
    TokenizerClass(
        "Splinter",
        "splinter",
        tokens=BERT_TOKENS,
        vocab_files=VocabFiles(
            LINES, builders.wordpiece, builders.splinter_layout, roles={"question_token": "[QUESTION]"}
        ),
    ),
    BERT("SqueezeBert"),
    TokenizerClass(
        "T5", "mt5 musicgen musicgen_melody switch_transformers t5", tokens=T5_TOKENS, sentencepiece=rules.t5
    ),
    TokenizerClass("Tapas", "tapas", refusal=NOT_TEXT),
    TokenizerClass("Tipsv2", "tipsv2", tokens="- - <unk> - <pad> - -", sentencepiece=rules.tipsv2),
    TokenizerClass("TransfoXL", refusal=MOSES),
    TokenizerClass(
        "Udop", "udop", tokens="- </s> <unk> </s> <pad> - -", sentencepiece=SentencePieceRules(layouts.EOS_EACH)
    ),
    TokenizerClass("VideoPrism", "videoprism", tokens=T5_TOKENS, sentencepiece=rules.video_prism),
    TokenizerClass("Vits", "vits", refusal=REWRITES),
    TokenizerClass(
        "Wav2Vec2CTC",
        "data2vec-audio hubert unispeech unispeech-sat wav2vec2 wav2vec2-bert wav2vec2-conformer",
        tokens=PLAIN_TOKENS,
        vocab_files=VocabFiles(CHARACTERS, characters.wav2vec2, layouts.NOTHING, roles={"word_delimiter_token": "|"}),
    ),
    TokenizerClass("Wav2Vec2PhonemeCTC", "wav2vec2_phoneme", refusal=PHONEMES),
    TokenizerClass(
        "Whisper", "whisper", tokens=GPT2_TOKENS, vocab_files=VocabFiles(MERGES, byte_level(), whisper.layout)
    ),
    TokenizerClass(
        "XGLM", "xglm", tokens="<s> </s> <unk> </s> <pad> <s> -", sentencepiece=rules.XGLM, remark=LOSES_ORDER
    ),
    TokenizerClass("XLM", "xlm", tokens=XLM_TOKENS, vocab_files=python_classes.XLM),
    TokenizerClass(
        "XLMRoberta",
        "gte jina_embeddings_v3 metaclip_2 trocr xlm-roberta xmod",
        tokens=ROBERTA_TOKENS,
        sentencepiece=rules.XLM_ROBERTA,
    ),
    TokenizerClass(
        "XLNet", "xlnet", tokens="<s> </s> <unk> <sep> <pad> <cls> <mask>", sentencepiece=rules.xlnet, pads_left=True
    ),
    TokenizerClass(
        "Yi", tokens="<|startoftext|> <|endoftext|> <unk> - <unk> - -", sentencepiece=SentencePieceRules(adds_bos=True)
    ),
)
CLASSES = {row.name: row for row in _ROWS}
BY_MODEL_TYPE = {model_type: row for row in _ROWS for model_type in row.model_types.split()}
