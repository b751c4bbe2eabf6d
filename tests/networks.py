"""Sizes and a tokenizer for tiny Transformers models."""

import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, processors

TOWER = {
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}
TEXT = TOWER | {"vocab_size": 8, "max_position_embeddings": 6, "bos_token_id": 1, "eos_token_id": 7}
VISION = TOWER | {"image_size": 32, "patch_size": 8}


def save(network, folder):
    vocabulary = {word: n for n, word in enumerate("<pad> <s> <unk> a red dog ball </s>".split())}
    words = Tokenizer(models.WordLevel(vocabulary, "<unk>"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    words.post_processor = processors.TemplateProcessing(
        "<s> $A </s>", special_tokens=[("<s>", 1), ("</s>", 7)]
    )
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=words, pad_token="<pad>", model_max_length=6
    )
    tokenizer.save_pretrained(folder)
    network.eval().requires_grad_(False).save_pretrained(folder)
    return network, tokenizer, str(folder)


def save_dual(family, folder):
    square, sizes = {"height": 32, "width": 32}, {"text_config": TEXT, "vision_config": VISION}
    if family == "clip":
        network = transformers.CLIPModel(transformers.CLIPConfig(**sizes, projection_dim=12))
        processor = transformers.CLIPImageProcessorPil(size={"shortest_edge": 32}, crop_size=square)
    elif family == "siglip2":
        sizes["vision_config"] = TOWER | {"patch_size": 8, "num_patches": 16}
        network = transformers.Siglip2Model(transformers.Siglip2Config(**sizes))
        processor = transformers.Siglip2ImageProcessorPil(patch_size=8, max_num_patches=16)
    else:
        network = transformers.SiglipModel(transformers.SiglipConfig(**sizes))
        processor = transformers.SiglipImageProcessorPil(size=square, resample=2)
    processor.save_pretrained(folder)
    return *save(network, folder), processor
