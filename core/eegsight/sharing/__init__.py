"""A study as a Hugging Face Space, without what may not be published."""

from eegsight.sharing.exporting import share

__all__ = ["share"]
