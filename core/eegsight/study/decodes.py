"""The manifest's record of pictures made from a result."""

from eegsight.study.entry import Entry, File


class DecodeEntry(Entry):
    weights: list[float]  # Of the streams; another α makes the pictures stale.
    pictures: File
