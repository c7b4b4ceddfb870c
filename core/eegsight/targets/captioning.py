"""Captions written by an image-text-to-text model, such as Qwen2-VL or LLaVA."""

import json
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from eegsight.cache import Cache
from eegsight.data.pictures import PictureSet
from eegsight.data.stimuli import SPLIT_FOLDERS, open_stimuli
from eegsight.devices import resolve_device
from eegsight.errors import EEGSightError, require_training_extra
from eegsight.files import digest, replacing
from eegsight.progress import track
from eegsight.targets.spaces import LatentSpace

MODEL = "Qwen/Qwen2-VL-7B-Instruct"
PROMPT = "This picture shows: {concept}. Describe what is visible in one short sentence."
MAX_TOKENS = 70
MAX_SIDE = 512  # Qwen2-VL spends a token on every 28 × 28 pixels.


def caption(
    images: str | Path,
    out: str | Path,
    *,
    model: str | None = None,
    batch_size: int = 4,
    device: str = "auto",
    overwrite: bool = False,
) -> dict[str, str]:
    """Caption every picture, and write a JSON file for the `captions` setting.

    `images` holds `training_images/` and `test_images/`; `model` is a hub id or a local folder,
    by default the paper's Qwen2-VL-7B, which needs over 15 GB.
    Each caption is cached as it is made, so the same call continues after an interruption.
    """
    require_training_extra("Captioning")
    out, stimuli = Path(out), open_stimuli(Path(images))
    if out.suffix.lower() != ".json" or batch_size < 1:
        raise EEGSightError("Give --out a name that ends in .json, and a batch size of at least 1.")
    if out.exists() and not overwrite:
        raise EEGSightError(f"{out} exists. Choose another --out, or replace it with --overwrite.")
    space = LatentSpace(kind="captioner", model=MODEL, layer=PROMPT, size=MAX_SIDE)
    captioner = Captioner(space.with_model(model or MODEL), resolve_device(device), batch_size)
    captions: dict[str, str] = {}
    for split, folder in SPLIT_FOLDERS.items():
        pictures = getattr(stimuli, split)
        captions |= zip((f"{folder}/{p}" for p in pictures.ids), captioner(pictures), strict=True)
    with replacing(out) as partial:
        partial.write_text(json.dumps(captions, indent=1, ensure_ascii=False), "utf-8")
    return captions


class Captioner:
    """Gives captions from the cache, and loads the model only if some are missing."""

    def __init__(self, space: LatentSpace, device: str, batch_size: int) -> None:
        self.space, self.device, self.batch_size = space, device, batch_size
        self.cache = Cache("captions", space.key)
        self._loaded: tuple[Any, Any] | None = None

    def __call__(self, pictures: PictureSet) -> list[str]:
        keys = list(map(digest, pictures.digests, pictures.concepts))
        stored = [self.cache.get(key) for key in keys]
        texts = {row: entry["text"].tobytes().decode() for row, entry in enumerate(stored) if entry}
        missing = [row for row in range(len(keys)) if row not in texts]
        written = track(self._write(pictures, missing), "Captioning", len(missing))
        for row, text in zip(missing, written, strict=True):
            self.cache.put(keys[row], {"text": np.frombuffer(text.encode(), np.uint8)})
            texts[row] = text
        return [texts[row] for row in range(len(keys))]

    def _write(self, pictures: PictureSet, rows: Sequence[int]) -> Iterator[str]:
        concepts = pictures.concepts
        shown = zip(rows, pictures.map(_shrunk, rows), strict=True)
        while batch := list(islice(shown, self.batch_size)):
            processor, model = self._loaded = self._loaded or _load(self.space, self.device)
            inputs = processor.apply_chat_template(
                [_conversation(picture, concepts[row]) for row, picture in batch],
                add_generation_prompt=True,
                tokenize=True,
                return_dict=True,
                return_tensors="pt",
                processor_kwargs={"padding": True},
            ).to(self.device, model.dtype)
            tokens = model.generate(
                **inputs, max_new_tokens=MAX_TOKENS, do_sample=False, repetition_penalty=1.2
            )
            answers = tokens[:, inputs["input_ids"].shape[1] :]
            for answer in processor.batch_decode(answers, skip_special_tokens=True):
                yield " ".join(answer.split())


def _shrunk(picture: Image.Image) -> Image.Image:
    return ImageOps.contain(picture, (MAX_SIDE,) * 2) if max(picture.size) > MAX_SIDE else picture


def _conversation(picture: Image.Image, concept: str) -> list[dict[str, Any]]:
    question = {"type": "text", "text": PROMPT.format(concept=concept)}
    return [{"role": "user", "content": [{"type": "image", "image": picture}, question]}]


def _load(space: LatentSpace, device: str) -> tuple[Any, Any]:
    import torch
    from transformers import AutoModelForImageTextToText, AutoProcessor

    from eegsight.targets.encoders import explaining_failure

    with explaining_failure(space):
        processor = AutoProcessor.from_pretrained(space.source, trust_remote_code=False)
        processor.tokenizer.padding_side = "left"  # Generation continues from the last token.
        model = AutoModelForImageTextToText.from_pretrained(
            space.source,
            dtype=torch.float32 if device == "cpu" else "auto",
            use_safetensors=True,
            trust_remote_code=False,
        )
        return processor, model.to(device).eval()
