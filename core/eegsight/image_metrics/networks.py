"""The five networks whose features the metrics compare."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch
from PIL import Image
from torch import nn
from torchvision import models
from torchvision.transforms import functional

from eegsight.cache import Arrays
from eegsight.data.pictures import PictureSet
from eegsight.errors import EEGSightError
from eegsight.files import digest, file_digest
from eegsight.image_metrics.catalogue import PROTOCOLS
from eegsight.image_metrics.checkpoints import CHECKPOINTS, State, local_file, read_state

VIT_L_14 = {"width": 1024, "layers": 24, "heads": 16, "patch_size": 14, "output_dim": 768}
_IMAGENET_MOMENTS = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
_CLIP_MOMENTS = [0.48145466, 0.4578275, 0.40821073], [0.26862954, 0.26130258, 0.27577711]

# A network without its head, and the function that gives a batch's features by metric.
Trunk = tuple[nn.Module, Callable[[torch.Tensor], State]]


@dataclass(frozen=True)
class _Preparation:
    first_side: int | None
    side: int
    mean: list[float]
    std: list[float]

    def __call__(self, picture: Image.Image) -> torch.Tensor:
        if self.first_side:  # MindEye resizes a tensor; Perceptogram rounds to 8 bits in Pillow.
            picture = picture.resize((self.first_side,) * 2, Image.Resampling.BICUBIC)
            pixels = functional.resize(functional.to_tensor(picture), [self.side] * 2)
        else:
            picture = picture.resize((self.side,) * 2, Image.Resampling.BILINEAR)
            pixels = functional.to_tensor(picture)
        return functional.normalize(pixels, self.mean, self.std)


class Network:
    """A protocol's network, with its own weights or with those in a local file or folder.

    `key` names everything that decides its features.
    """

    batch_size = 8

    def __init__(self, name: str, protocol: str, device: str, weights: str | None = None) -> None:
        checkpoint = CHECKPOINTS[protocol][name]
        try:
            path = local_file(weights, checkpoint) if weights else checkpoint.fetch()
            self.module, self._forward = _load(name, read_state(path))
        except Exception as error:  # Each library and each way of failing has its own errors.
            cause = str(error).strip().partition("\n")[0][:200]
            raise EEGSightError(
                f"The weights {weights or checkpoint.name} could not be loaded ({cause}). "
                f"Download {checkpoint.url} and pass --weights {name}=FILE."
            ) from None
        self.name, self.device = name, device
        self._prepare = _Preparation(
            PROTOCOLS[protocol].first_side,
            PROTOCOLS[protocol].network_sides[name],
            *(_CLIP_MOMENTS if name == "clip" else _IMAGENET_MOMENTS),
        )
        self.key = digest(name, file_digest(path), vars(self._prepare), device.partition(":")[0])

    @contextmanager
    def on_device(self) -> Iterator[None]:
        """Occupy the GPU only while working, since a picture decoder may share it."""
        try:
            self.module.to(self.device)
            yield
        finally:
            self.module.cpu()

    def features(self, pictures: PictureSet) -> Iterator[tuple[slice, Arrays]]:
        """Batch by batch, the rows and their float32 features (rows, width) by metric."""
        prepared = pictures.map(self._prepare)
        for start in range(0, len(pictures), self.batch_size):
            batch = torch.stack(list(islice(prepared, self.batch_size)))
            with torch.inference_mode():
                outputs = self._forward(batch.to(self.device))
            features = {name: out.flatten(1).cpu().numpy() for name, out in outputs.items()}
            if not all(np.isfinite(values).all() for values in features.values()):
                raise EEGSightError(
                    f"The {self.name} network gave non-finite features. Check its weights, or "
                    "try --device cpu."
                )
            yield slice(start, start + len(batch)), features


def _load(name: str, state: State) -> Trunk:
    """Heads are left aside; all else must fit exactly, so no other architecture passes."""
    module, forward = _TRUNKS[name](state)
    parts = {key.partition(".")[0] for key in module.state_dict()}
    try:
        module.load_state_dict({k: v for k, v in state.items() if k.partition(".")[0] in parts})
    except RuntimeError:
        raise ValueError(f"they do not fit the {name} network") from None
    return module.eval(), forward


def _alexnet(_: State) -> Trunk:
    layers = models.alexnet().features

    def forward(batch: torch.Tensor) -> State:
        second = layers[:5](batch)
        return {"alexnet2": second, "alexnet5": layers[5:12](second)}

    return nn.ModuleDict({"features": layers}), forward


def _inception(_: State) -> Trunk:
    model = models.inception_v3(aux_logits=False, transform_input=True, init_weights=False)
    model.fc = nn.Identity()
    return model, lambda batch: {"inception": model(batch)}


def _effnet(_: State) -> Trunk:
    model = models.efficientnet_b1()
    model.classifier = nn.Identity()
    return model, lambda batch: {"effnet": model(batch)}


def _swav(state: State) -> Trunk:
    if "fc.weight" in state:
        raise ValueError("they are a classifier's, and SwAV has no classifier")
    model = models.resnet50()
    model.fc = nn.Identity()
    return model, lambda batch: {"swav": model(batch)}


def _clip(state: State) -> Trunk:
    if "visual_projection.weight" in state:
        return _clip_of_transformers(state)
    from open_clip.transformer import QuickGELU, VisionTransformer

    model = VisionTransformer(image_size=224, mlp_ratio=4, act_layer=QuickGELU, **VIT_L_14)
    return nn.ModuleDict({"visual": model}), lambda batch: {"clip": model(batch)}


def _clip_of_transformers(state: State) -> Trunk:
    from transformers import CLIPVisionConfig, CLIPVisionModelWithProjection

    state.pop("vision_model.embeddings.position_ids", None)  # Older releases saved this counter.
    config = CLIPVisionConfig(
        hidden_size=VIT_L_14["width"],
        intermediate_size=4 * VIT_L_14["width"],
        num_hidden_layers=VIT_L_14["layers"],
        num_attention_heads=VIT_L_14["heads"],
        patch_size=VIT_L_14["patch_size"],
        projection_dim=VIT_L_14["output_dim"],
        hidden_act="quick_gelu",
    )
    model = CLIPVisionModelWithProjection(config)
    return model, lambda batch: {"clip": model(pixel_values=batch).image_embeds}


_TRUNKS = {
    "alexnet": _alexnet,
    "inception": _inception,
    "clip": _clip,
    "effnet": _effnet,
    "swav": _swav,
}
