"""CN-CLIP RN50, from its authors' checkpoint: an open_clip ResNet and a three-layer BERT."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import nn

from eegsight.targets.spaces import CN_CLIP_FILE, LatentSpace

SIDE = 224
CONTEXT_TOKENS = 52
HEAD_WIDTH = 64
VOCABULARY = "google-bert/bert-base-chinese"  # CN-CLIP's own, which its repository does not hold.


def image_tower(space: LatentSpace) -> tuple[nn.Module, Callable[..., torch.Tensor]]:
    """The ResNet, sized by its weights, and its preprocessing: bicubic, without a crop."""
    from open_clip import image_transform
    from open_clip.modified_resnet import ModifiedResNet

    weights = _under("visual.", _checkpoint(space))
    layers = [_count(weights, f"layer{stage}.") for stage in range(1, 5)]
    n_outputs, pooled = weights["attnpool.c_proj.weight"].shape
    model = ModifiedResNet(layers, n_outputs, pooled // HEAD_WIDTH, SIDE, pooled // 32)
    model.load_state_dict(weights)
    return model, image_transform(SIDE, is_train=False, resize_mode="squash")


class TextTower(nn.Module):
    """Maps padded token ids (batch, 52) to the projected first token, at unit length."""

    def __init__(self, space: LatentSpace) -> None:
        from transformers import BertConfig, BertModel, BertTokenizer

        super().__init__()
        checkpoint = _checkpoint(space)
        weights = {
            name: value
            for name, value in _under("bert.", checkpoint).items()
            if not name.startswith("pooler.") and not name.endswith("position_ids")
        }
        n_words, width = weights["embeddings.word_embeddings.weight"].shape
        config = BertConfig(
            vocab_size=n_words,
            hidden_size=width,
            num_hidden_layers=_count(weights, "encoder.layer."),
            num_attention_heads=width // HEAD_WIDTH,
            intermediate_size=4 * width,
        )
        self.bert = BertModel(config, add_pooling_layer=False)
        self.bert.load_state_dict(weights)
        self.projection = nn.Parameter(checkpoint["text_projection"].float())
        has_own = space.folder is not None and (space.folder / "vocab.txt").exists()
        source = space.source if has_own else VOCABULARY
        self.tokenizer = BertTokenizer.from_pretrained(source, do_lower_case=True)

    def tokenize(self, caption: str) -> torch.Tensor:
        fitted = {"padding": "max_length", "truncation": True, "max_length": CONTEXT_TOKENS}
        return torch.tensor(self.tokenizer(caption, **fitted)["input_ids"])

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        used = tokens != self.tokenizer.pad_token_id
        length = int(used.sum(dim=1).max())
        hidden = self.bert(tokens[:, :length], attention_mask=used[:, :length]).last_hidden_state
        return nn.functional.normalize(hidden[:, 0] @ self.projection)


def _checkpoint(space: LatentSpace) -> dict[str, torch.Tensor]:
    from huggingface_hub import hf_hub_download

    path = (
        space.folder / CN_CLIP_FILE if space.folder else hf_hub_download(space.model, CN_CLIP_FILE)
    )
    state = torch.load(Path(path), map_location="cpu", weights_only=True)["state_dict"]
    return {name.removeprefix("module."): value for name, value in state.items()}


def _under(prefix: str, weights: dict[str, Any]) -> dict[str, Any]:
    return {k.removeprefix(prefix): v for k, v in weights.items() if k.startswith(prefix)}


def _count(weights: dict[str, Any], prefix: str) -> int:
    """How many numbered blocks lie under this prefix."""
    return len({name.partition(".")[0] for name in _under(prefix, weights)})
