"""Sizes and a tokenizer for tiny Transformers models."""

import torch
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


def word_tokenizer():
    vocabulary = {word: n for n, word in enumerate("<pad> <s> <unk> a red dog ball </s>".split())}
    words = Tokenizer(models.WordLevel(vocabulary, "<unk>"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    words.post_processor = processors.TemplateProcessing(
        "<s> $A </s>", special_tokens=[("<s>", 1), ("</s>", 7)]
    )
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=words, pad_token="<pad>", model_max_length=6
    )


def piece_tokenizer():
    """Transformers reads any SigLIP 2 folder with this class, whatever the folder names."""
    words = [f"▁{word}" for word in ("a", "red", "dog", "ball")]
    merges = [(word[:end], word[end]) for word in words for end in range(1, len(word))]
    pieces = ["<pad>", "<eos>", "<bos>", "<unk>", "<mask>", *"".join(words), *map("".join, merges)]
    vocabulary = {piece: n for n, piece in enumerate(dict.fromkeys(pieces))}
    return transformers.Siglip2Tokenizer(
        vocabulary, merges, model_max_length=6, padding_side="right"
    )


def save(network, folder, tokenizer=None):
    tokenizer = tokenizer or word_tokenizer()
    tokenizer.save_pretrained(folder)
    network.eval().requires_grad_(False).save_pretrained(folder)
    return network, tokenizer, str(folder)


def save_detector(folder):
    """Its weights are large enough to tell boxes and names apart."""
    config = transformers.OwlViTConfig(text_config=TEXT, vision_config=VISION, projection_dim=16)
    network = transformers.OwlViTForObjectDetection(config)
    for name, parameter in network.named_parameters():
        torch.nn.init.normal_(parameter, std=0.05 if "box_head" in name else 0.3)
    return save(network, folder)[2]


def save_owlv2(folder):
    config = transformers.Owlv2Config(text_config=TEXT, vision_config=VISION, projection_dim=16)
    network = transformers.Owlv2ForObjectDetection(config)
    for name, parameter in network.named_parameters():
        torch.nn.init.normal_(parameter, std=0.05 if "box_head" in name else 0.3)
    images = transformers.Owlv2ImageProcessor(size={"height": 32, "width": 32})
    processor = transformers.Owlv2Processor(images, word_tokenizer())
    processor.save_pretrained(folder)
    return save(network, folder)[0], processor


def save_grounding_dino(folder):
    """The network knows the tokens that part its text by their numbers in BERT's vocabulary."""
    vocabulary = {f"[unused{number}]": number for number in range(1030)}
    known = {"[PAD]": 0, "[UNK]": 100, "[CLS]": 101, "[SEP]": 102, "[MASK]": 103, ".": 1012}
    for word, number in (known | {"?": 1029, "a": 1, "red": 2, "dog": 3, "ball": 4}).items():
        vocabulary[word] = vocabulary.pop(f"[unused{number}]")
    tokenizer = transformers.BertTokenizer(vocabulary)
    stages = {"depths": [1, 1], "num_heads": [1, 1], "out_indices": [1, 2]}
    layers = {
        f"{half}_{size}": value
        for half in ("encoder", "decoder")
        for size, value in {"layers": 2, "ffn_dim": 16, "attention_heads": 2}.items()
    }
    config = transformers.GroundingDinoConfig(
        backbone_config=transformers.SwinConfig(embed_dim=8, window_size=2, **stages),
        text_config=transformers.BertConfig(vocab_size=len(vocabulary), **TOWER),
        d_model=32,
        num_queries=12,
        num_feature_levels=2,
        max_text_len=10,
        **layers,
    )
    network = transformers.GroundingDinoForObjectDetection(config)
    images = transformers.GroundingDinoImageProcessor(
        size={"shortest_edge": 32, "longest_edge": 64}
    )
    processor = transformers.GroundingDinoProcessor(images, tokenizer)
    processor.save_pretrained(folder)
    return save(network, folder, tokenizer)[0], processor


def save_dual(family, folder):
    square, sizes = {"height": 32, "width": 32}, {"text_config": TEXT, "vision_config": VISION}
    tokenizer = None
    if family == "clip":
        network = transformers.CLIPModel(transformers.CLIPConfig(**sizes, projection_dim=12))
        processor = transformers.CLIPImageProcessorPil(size={"shortest_edge": 32}, crop_size=square)
    elif family == "siglip2":
        sizes["vision_config"] = TOWER | {"patch_size": 8, "num_patches": 16}
        sizes["text_config"] = TEXT | {"vocab_size": 32}
        tokenizer = piece_tokenizer()
        network = transformers.Siglip2Model(transformers.Siglip2Config(**sizes))
        processor = transformers.Siglip2ImageProcessorPil(patch_size=8, max_num_patches=16)
    else:
        network = transformers.SiglipModel(transformers.SiglipConfig(**sizes))
        processor = transformers.SiglipImageProcessorPil(size=square, resample=2)
    processor.save_pretrained(folder)
    return *save(network, folder, tokenizer), processor
