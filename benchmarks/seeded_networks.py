"""The default encoders' architectures with seeded weights, for checks that download nothing."""

from collections.abc import Iterable
from pathlib import Path

import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from crossground.demo.networks import write_seeded_network

MINI_LM = {"hidden_size": 384, "num_attention_heads": 12, "intermediate_size": 1536}


def write_networks(folder: Path, words: Iterable[str], shallow: bool) -> None:
    """Transformers' default sizes are those of SigLIP base and OWL-ViT base."""
    write_seeded_network(folder / "resnet", "resnet10t" if shallow else "resnet50", 0, 224)
    vgg, head_ratio = ("vgg11", 1 / 16) if shallow else ("vgg16", 1.0)
    write_seeded_network(folder / "vgg", vgg, 0, 224, mlp_ratio=head_ratio)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    vocabulary = ["<pad>", "<s>", "<unk>", *sorted(set(words)), "</s>"]
    depth = {"num_hidden_layers": 1} if shallow else {}
    text = {"vocab_size": len(vocabulary), "bos_token_id": 1, "eos_token_id": len(vocabulary) - 1}
    towers = {"text_config": text | depth, "vision_config": depth}
    sentence = transformers.BertConfig(**({"num_hidden_layers": 6} | MINI_LM | text | depth))
    networks = {
        "siglip": (transformers.SiglipModel, transformers.SiglipConfig(**towers)),
        "owlvit": (transformers.OwlViTForObjectDetection, transformers.OwlViTConfig(**towers)),
        "sentence": (transformers.BertModel, sentence),
    }
    for name, (network, config) in networks.items():
        torch.manual_seed(0)
        model = network(config)
        for path, layer in model.named_modules():
            if "_head." in path and isinstance(layer, torch.nn.Linear):
                layer.reset_parameters()  # Transformers' own start saturates OWL-ViT's heads
        model.save_pretrained(folder / name)
        _tokenizer(vocabulary).save_pretrained(folder / name)


def _tokenizer(vocabulary: list[str]) -> transformers.PreTrainedTokenizerFast:
    numbers = {word: number for number, word in enumerate(vocabulary)}
    words = Tokenizer(models.WordLevel(numbers, "<unk>"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    ends = [(token, numbers[token]) for token in ("<s>", "</s>")]
    words.post_processor = processors.TemplateProcessing("<s> $A </s>", special_tokens=ends)
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=words, pad_token="<pad>", model_max_length=64
    )
