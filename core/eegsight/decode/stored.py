"""The pictures that a study already holds."""

import numpy as np

from eegsight.study.decodes import DecodeEntry, DecoderName
from eegsight.study.reader import Result
from eegsight.study.storage import PicturePack

DECODER_LABELS: dict[DecoderName, str] = {
    "unclip": "Stable UnCLIP",
    "vae": "VAE decode",
    "imported": "Imported pictures",
}
DECODER_SPACES: dict[str, tuple[str, ...]] = {
    "unclip": ("clip", "vae"),
    "vae": ("vae",),
    "imported": (),
}


def spaces_read(result: Result, decoder: DecoderName) -> list[str]:
    return [space for space in DECODER_SPACES[decoder] if space in result.method.spaces]


def decode_name(result: Result, arm: str, decoder: DecoderName = "vae") -> str:
    """The streams that a decoder reads. Arms that agree in them share pictures, and this name."""
    streams = result.method.arms[arm].streams
    return ", ".join("+".join(streams[space]) for space in spaces_read(result, decoder)) or decoder


def stream_weights(result: Result, arm: str, decoder: DecoderName) -> list[float]:
    return [float(w) for space in spaces_read(result, decoder) for w in result.weights(arm, space)]


def decode_entry(result: Result, arm: str, decoder: DecoderName) -> DecodeEntry | None:
    """The record of this arm's pictures at the frozen α, if they have been made."""
    entry = result.entry.decodes.get(decode_name(result, arm, decoder))
    if entry is None or entry.decoder != decoder:
        return None
    return entry if np.allclose(entry.weights, stream_weights(result, arm, decoder)) else None


def stored_decodes(result: Result, arm: str, decoder: DecoderName = "vae") -> PicturePack | None:
    entry = decode_entry(result, arm, decoder)
    return PicturePack(result.study.path / entry.pictures) if entry else None
