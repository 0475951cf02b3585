"""What is known about transformers' tokenizer classes. They go by their names without "Tokenizer"."""

#: The classes that hold no rules of their own: all is in the files.
GENERIC = {"PreTrainedTokenizer", "TokenizersBackend", "PythonBackend", "MistralCommonBackend"}

#: Each class, and the values of config.json's `model_type` that lead to it.
MODEL_TYPES = {
    "Albert": "albert yoso",
    "Bart": "florence2",
    "Barthez": "barthez",
    "Bartpho": "bartpho",
    "Bert": "align bark bert blip bros chinese_clip convbert distilbert electra ernie flava git grounding-dino "
    "layoutlm megatron-bert mm-grounding-dino nezha nomic_bert qdqbert realm retribert squeezebert tvp vilt "
    "visual_bert",
    "BertGeneration": "bert-generation",
    "BertJapanese": "bert-japanese",
    "Bertweet": "bertweet",
    "BigBird": "big_bird",
    "BioGpt": "biogpt",
    "Blenderbot": "blenderbot",
    "BlenderbotSmall": "blenderbot-small",
    "ByT5": "byt5",
    "Camembert": "camembert",
    "Canine": "canine",
    "CLIP": "aimv2 clip clipseg groupvit omdet-turbo oneformer owlv2 owlvit sam3 sam3_video xclip",
    "Clvp": "clvp",
    "CodeLlama": "code_llama",
    "Cohere": "aya_vision cohere cohere2",
    "Cpm": "cpm",
    "CpmAnt": "cpmant",
    "CTRL": "ctrl",
    "Deberta": "deberta",
    "DebertaV2": "deberta-v2",
    "Dia": "dia",
    "DPRQuestionEncoder": "dpr",
    "Ergo": "ergo",
    "Esm": "esm",
    "Esmc": "esmc esmfold2",
    "FastSpeech2Conformer": "fastspeech2_conformer",
    "Flaubert": "flaubert",
    "FNet": "fnet",
    "FSMT": "fsmt",
    "Funnel": "funnel",
    "Gemma": "diffusion_gemma gemma gemma2 gemma3 gemma3_text gemma3n gemma3n_text recurrent_gemma shieldgemma2 "
    "t5gemma zaya",
    "GPT2": "blip-2 codegen dbrx emu3 gpt2 gpt_neo gptj hyperclovax_vision_v2 instructblip instructblipvideo jais2 "
    "opt phi starcoder2",
    "GPTNeoX": "falcon_mamba gpt_neox mamba mamba2 mpt olmo olmoe rwkv xlstm",
    "GPTNeoXJapanese": "gpt_neox_japanese",
    "GPTSw3": "gpt-sw3",
    "Herbert": "herbert",
    "Lasr": "lasr_ctc lasr_encoder",
    "LayoutLMv2": "layoutlmv2",
    "LayoutLMv3": "layoutlmv3",
    "LayoutXLM": "layoutxlm",
    "LED": "led",
    "Llama": "idefics idefics2",
    "Luke": "luke",
    "Lxmert": "lxmert",
    "M2M100": "m2m_100",
    "Marian": "marian",
    "MarkupLM": "markuplm",
    "MBart": "mbart",
    "MBart50": "mbart50",
    "Mgpstr": "mgp-str",
    "MLuke": "mluke",
    "MobileBert": "mobilebert",
    "MPNet": "mpnet",
    "Mvp": "mvp",
    "MyT5": "myt5",
    "Nllb": "nllb nllb-moe",
    "Nougat": "nougat pp_formulanet",
    "OpenAIGPT": "openai-gpt",
    "Parakeet": "granite_speech5_ctc nemotron3_5_asr nemotron_asr_streaming omniasr_ctc parakeet_ctc parakeet_rnnt "
    "parakeet_tdt",
    "Pegasus": "pegasus",
    "Perceiver": "perceiver",
    "Phobert": "phobert",
    "PLBart": "plbart",
    "ProphetNet": "prophetnet",
    "Qwen2": "audioflamingo3 colqwen2 cosmos3_omni dots3_note fun_asr_nano hunyuan_vl internvl lighton_ocr "
    "llava_onevision1_5 moss_transcribe_diarize ovis2 qianfan_ocr qwen2 qwen2_5_omni qwen2_5_vl qwen2_audio "
    "qwen2_moe qwen2_vl qwen3 qwen3_asr qwen3_moe qwen3_next qwen3_omni_moe qwen3_vl qwen3_vl_moe vibevoice",
    "Qwen3_5": "qwen3_5 qwen3_5_moe qwen3_5_moe_text qwen3_5_text qwen4 qwen4_exp qwen4_moe qwen4_moe_text qwen4_text",
    "Rag": "rag",
    "Reformer": "reformer",
    "RemBert": "rembert",
    "Roberta": "bart bridgetower clap data2vec-text ibert lilt longformer mega mra roberta roberta-prelayernorm",
    "RoCBert": "roc_bert",
    "RoFormer": "roformer",
    "SeamlessM4T": "seamless_m4t seamless_m4t_v2",
    "Siglip": "siglip",
    "Siglip2": "siglip2",
    "Speech2Text": "speech_to_text",
    "SpeechT5": "speecht5",
    "Splinter": "splinter",
    "T5": "mt5 musicgen musicgen_melody switch_transformers t5",
    "Tapas": "tapas",
    "Tipsv2": "tipsv2",
    "Udop": "udop",
    "VideoPrism": "videoprism",
    "Vits": "vits",
    "Wav2Vec2CTC": "data2vec-audio hubert unispeech unispeech-sat wav2vec2 wav2vec2-bert wav2vec2-conformer",
    "Wav2Vec2PhonemeCTC": "wav2vec2_phoneme",
    "Whisper": "whisper",
    "XGLM": "xglm",
    "XLM": "xlm",
    "XLMRoberta": "gte jina_embeddings_v3 metaclip_2 trocr xlm-roberta xmod",
    "XLNet": "xlnet",
}
CLASS_OF_MODEL_TYPE = {each: f"{name}Tokenizer" for name, types in MODEL_TYPES.items() for each in types.split()}

#: In the order in which transformers gives ids to those that the vocabulary lacks.
ROLES = ("bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token")

_BERTS = "Bert ConvBert DistilBert DPRContextEncoder DPRQuestionEncoder DPRReader Electra LayoutLM LayoutLMv2 Lxmert "
_BERTS += "MobileBert Realm RetriBert SqueezeBert"
_ROBERTAS = "Bart LED Longformer Mvp Roberta"

#: Classes that are another under a name of their own.
SAME_AS = dict.fromkeys(_BERTS.split(), "Bert") | dict.fromkeys(_ROBERTAS.split(), "Roberta")

#: The tokens that classes have for each of ROLES where their files name none. A dash is no token.
_DEFAULT_TOKENS = {
    "Albert FNet RemBert": "[CLS] [SEP] <unk> [SEP] <pad> [CLS] [MASK]",
    "Barthez Blenderbot Camembert LayoutLMv3 LayoutXLM Luke MarkupLM MBart MLuke Nllb PLBart Roberta XLMRoberta": (
        "<s> </s> <unk> </s> <pad> <s> <mask>"
    ),
    "Bert Splinter": "- - [UNK] [SEP] [PAD] [CLS] [MASK]",
    "BigBird": "<s> </s> <unk> [SEP] <pad> [CLS] [MASK]",
    "ByT5 Lasr MT5 T5 VideoPrism": "- </s> <unk> - <pad> - -",
    "Canine": "\ue000 \ue001 - \ue001 \0 \ue000 \ue003",
    "CLIP": "<|startoftext|> <|endoftext|> <|endoftext|> - <|endoftext|> - -",
    "CodeGen GPT2 Whisper": "<|endoftext|> <|endoftext|> <|endoftext|> - - - -",
    "CodeLlama Llama": "<s> </s> <unk> - - - -",
    "Cohere": "<BOS_TOKEN> <|END_OF_TURN_TOKEN|> <UNK> <SEP> <PAD> <CLS> <MASK_TOKEN>",
    "Deberta DebertaV2": "[CLS] [SEP] [UNK] [SEP] [PAD] [CLS] [MASK]",
    "Dia": "- - <pad> - <pad> - -",
    "Ergo": "<bos> <ctrl100> <unk> - <pad> - -",
    "Esm Esmc": "- <eos> <unk> - <pad> <cls> <mask>",
    "Funnel XLNet": "<s> </s> <unk> <sep> <pad> <cls> <mask>",
    "Gemma Siglip2": "<bos> <eos> <unk> - <pad> - <mask>",
    "GPTNeoX": "<|endoftext|> <|endoftext|> <|endoftext|> - <|padding|> - -",
    "Herbert": "- - <unk> </s> <pad> <s> <mask>",
    "MBart50": "- </s> <unk> </s> <pad> <s> <mask>",
    "Mgpstr": "[GO] [s] [GO] - [GO] - -",
    "MPNet": "<s> </s> [UNK] </s> <pad> <s> <mask>",
    "Nougat Wav2Vec2CTC": "<s> </s> <unk> - <pad> - -",
    "OpenAIGPT": "- - <unk> - - - -",
    "Pegasus": "- </s> <unk> - <pad> - <mask_2>",
    "Perceiver": "[BOS] [EOS] - [SEP] [PAD] [CLS] [MASK]",
    "Qwen2 Qwen3_5": "- <|endoftext|> <|endoftext|> - <|endoftext|> - -",
    "Reformer": "- </s> <unk> - - - -",
    "SeamlessM4T XGLM": "<s> </s> <unk> </s> <pad> <s> -",
    "Siglip": "- </s> <unk> - </s> - -",
    "Udop": "- </s> <unk> </s> <pad> - -",
}
DEFAULT_ROLES = {
    name: {role: token for role, token in zip(ROLES, tokens.split(), strict=True) if token != "-"}
    for names, tokens in _DEFAULT_TOKENS.items()
    for name in names.split()
}

PADS_LEFT = {"CodeLlama", "Cohere", "Ergo", "Gemma", "Llama", "Siglip2", "XLNet"}

#: Classes that can't be run exactly here, under the reason. They don't follow a tokenizer.json even if there is one.
_UNSUPPORTED = {
    "cuts words with Moses": "BioGpt Flaubert FSMT TransfoXL XLM",
    "cuts words with MeCab, Sudachi or Juman++": "BertJapanese",
    "cuts words with jieba": "Cpm CpmAnt RoFormer",
    "turns text into phonemes with a separate program": "FastSpeech2Conformer Wav2Vec2PhonemeCTC",
    "takes a table or music, not a text": "Pop2Piano Tapas",
    "rewrites the text with its own Python code": "BlenderbotSmall Clvp GPTNeoXJapanese MyT5 RoCBert Vits",
}
UNSUPPORTED = {name: reason for reason, names in _UNSUPPORTED.items() for name in names.split()}


def family(tokenizer_class: str | None) -> str:
    """The name that the tables here know a class by.

    >>> family("DistilBertTokenizer")
    'Bert'
    """
    name = (tokenizer_class or "").removesuffix("Tokenizer")
    return SAME_AS.get(name, name)
