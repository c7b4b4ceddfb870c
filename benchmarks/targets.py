"""CLIP, blur bank and VAE latents of the `laptop` preset, from JPEG files of 500 px."""

import os
import tempfile
from pathlib import Path

import numpy as np
import open_clip
import torch
from diffusers import AutoencoderKL
from PIL import Image
from torchvision.transforms.functional import gaussian_blur

from benchmarks.timing import Row, check_equal, row, timed
from eegsight.data.pictures import PictureSet
from eegsight.methods.network_settings import DualTeacherSettings
from eegsight.targets.extraction import Extractor, extract_together
from eegsight.targets.spaces import PRESETS

N_PICTURES = 200  # THINGS-EEG2's test set.


def pictures_to_latents() -> list[Row]:
    """Loading the models is timed on neither side."""
    settings = DualTeacherSettings(preset="laptop")
    spaces = [*(settings.views()[role] for role in ("clip", "blur")), PRESETS["laptop"]["vae"]]
    clip, prepare = open_clip.create_model_from_pretrained(f"hf-hub:{spaces[0].model}")
    clip, vae = clip.eval(), AutoencoderKL.from_pretrained(spaces[2].model).eval()

    def one(path: Path) -> torch.Tensor:
        picture = Image.open(path).convert("RGB")
        sharp = prepare(picture)[None]
        views = [sharp, *(gaussian_blur(sharp, width) for width in settings.teacher_sizes[0])]
        small = np.asarray(picture.resize((128, 128), Image.Resampling.LANCZOS), np.float32)
        latent = vae.encode(torch.from_numpy(small / 127.5 - 1).permute(2, 0, 1)[None].contiguous())
        return torch.hstack([*map(clip.encode_image, views), latent.latent_dist.mode().flatten(1)])

    with tempfile.TemporaryDirectory() as folder, torch.inference_mode():
        os.environ["EEGSIGHT_CACHE"] = folder
        rng, ids = np.random.default_rng(0), tuple(f"{n}.jpg" for n in range(N_PICTURES))
        for name in ids:
            coarse = Image.fromarray(rng.integers(256, size=(24, 24, 3), dtype=np.uint8))
            coarse.resize((500, 500), Image.Resampling.BICUBIC).save(Path(folder, name))
        pictures, extractors = PictureSet(Path(folder), ids), list(map(Extractor, spaces))
        for extractor in extractors:
            extractor.prepare(pictures)

        def together() -> list[np.ndarray]:
            extract_together(extractors, pictures)
            return [own(pictures).reshape(N_PICTURES, -1) for own in extractors]

        seconds, ours = timed(together)
        baseline, theirs = timed(lambda: torch.vstack([one(Path(folder, name)) for name in ids]))
    by_space = theirs.split([own.shape[1] for own in ours], dim=1)
    error = max(check_equal(a, b.numpy(), 1e-4) for a, b in zip(ours, by_space, strict=True))
    return [row("targets", seconds, "a per-picture loop", baseline, relative_error=error)]
