"""The manifest's record of pictures made from a result."""

from typing import Any, Literal

from eegsight.study.entry import Entry, File

DecoderName = Literal["unclip", "vae", "imported"]


class ImageScores(Entry):
    """`arrays` holds one value per test picture for each metric, and perhaps its `floor/`."""

    arrays: File
    from_copies: list[str] = []  # Metrics that saw the study's compressed copies of pictures.
    weights: dict[str, str] = {}  # Per metric, a digest of the user's own weights.


class DecodeEntry(Entry):
    decoder: DecoderName = "vae"
    settings: dict[str, Any] = {}
    weights: list[float]  # Of the streams; another α makes the pictures stale.
    pictures: File
    scores: dict[str, ImageScores] = {}  # By protocol.
