"""The pictures that a study already holds."""

import numpy as np

from eegsight.study.reader import Result
from eegsight.study.storage import PicturePack


def decode_name(result: Result, arm: str) -> str:
    """Arms that differ only in their CLIP latent share a VAE decode, and this name."""
    return "+".join(result.method.arms[arm].streams.get("vae", ()))


def stored_decodes(result: Result, arm: str) -> PicturePack | None:
    """The VAE's pictures for this arm at the frozen α, if they have been made."""
    entry = result.entry.decodes.get(decode_name(result, arm))
    if entry is None or not np.allclose(entry.weights, result.weights(arm, "vae")):
        return None
    return PicturePack(result.study.path / entry.pictures)
