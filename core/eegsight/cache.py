"""The one cache: arrays under a key that holds every setting that affects them."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path
from safetensors import SafetensorError
from safetensors.numpy import load, save

from eegsight.files import replacing

Arrays = dict[str, np.ndarray]


def cache_root() -> Path:
    return Path(os.environ.get("EEGSIGHT_CACHE") or user_cache_path("eegsight"))


def to_bytes(arrays: Mapping[str, np.ndarray], metadata: dict[str, str] | None = None) -> bytes:
    """Serialise as safetensors, which assumes row-major memory."""
    return save({name: np.asarray(a, order="C") for name, a in arrays.items()}, metadata)


class Cache:
    """A folder of entries that appear whole or not at all. Deleting it costs only time."""

    def __init__(self, *name: str) -> None:
        self.folder = cache_root().joinpath(*name)

    def __contains__(self, key: str) -> bool:
        return self._path(key).exists()

    def get(self, key: str) -> Arrays | None:
        try:
            return load(self._path(key).read_bytes())
        except (FileNotFoundError, SafetensorError):
            return None

    def put(self, key: str, arrays: Mapping[str, np.ndarray]) -> None:
        with replacing(self._path(key), durable=False) as partial:
            partial.write_bytes(to_bytes(arrays))

    def remember(self, key: str, compute: Callable[[], Arrays]) -> Arrays:
        arrays = self.get(key)
        if arrays is None:
            arrays = compute()
            self.put(key, arrays)
        return arrays

    def _path(self, key: str) -> Path:
        return self.folder / f"{key}.safetensors"
