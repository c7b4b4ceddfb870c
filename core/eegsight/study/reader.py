"""Reading a study lazily: nothing large is loaded until it is asked for."""

import json
from functools import cached_property
from pathlib import Path

import numpy as np

from eegsight.data.dataset import participant_name
from eegsight.errors import EEGSightError, check_choice
from eegsight.files import digest
from eegsight.models.metrics import fusion_weights, unit_rows
from eegsight.study.schema import GalleryEntry, SpaceEntry, read_manifest
from eegsight.study.storage import ArrayFile, PicturePack, reading


class Gallery:
    """The test or training pictures of a study, by row."""

    def __init__(self, study: Path, entry: GalleryEntry) -> None:
        with reading(study / entry.table):
            table = json.loads((study / entry.table).read_bytes())
            self.ids: list[str] = table["id"]
            self.concepts: list[str] = table["concept"]
            self.categories: list[str] = table["category"]
        self.thumbnails = PicturePack(study / entry.thumbnails)
        self.pictures = PicturePack(study / entry.pictures) if entry.pictures else self.thumbnails

    def __len__(self) -> int:
        return len(self.ids)


class Targets:
    """The true latents of one space. Rows are flattened; `shape` is a latent's own."""

    def __init__(self, entry: SpaceEntry, arrays: ArrayFile, name: str = "test") -> None:
        self.space, self.shape, self.arrays, self._name = entry.space, entry.shape, arrays, name

    @property
    def test(self) -> np.ndarray:
        """(test pictures, width)."""
        return self.arrays[self._name]

    @cached_property
    def mean(self) -> np.ndarray | None:
        """The training pictures' mean latent; None for imported latents and learned spaces."""
        return self.arrays.get("mean")

    @cached_property
    def train_directions(self) -> np.ndarray | None:
        """Unit-length training latents around their mean, where the study keeps them."""
        if "train" not in self.arrays:
            return None
        return unit_rows(self.arrays.read("train", widen=False), self.mean)


class Study:
    """A study as it stood when it was opened."""

    def __init__(self, path: Path) -> None:
        self.path, self.manifest = path, read_manifest(path)
        self._targets: dict[str, Targets] = {}

    def __repr__(self) -> str:
        return f"<Study {self.path.name}: {self.manifest.origin}, methods {self.methods}>"

    @cached_property
    def revision(self) -> str:
        """Changes whenever the study's content or place does."""
        return digest(str(self.path.resolve()), self.manifest.model_dump_json())

    @property
    def methods(self) -> list[str]:
        return list(self.manifest.methods)

    def subjects(self, method: str) -> list[str]:
        check_choice("method", method, self.methods)
        return sorted(self.manifest.methods[method].results)

    @cached_property
    def test(self) -> Gallery:
        return Gallery(self.path, self.manifest.test)

    @cached_property
    def train(self) -> Gallery | None:
        return Gallery(self.path, self.manifest.train) if self.manifest.train else None

    def result(self, method: str, subject: str | int) -> "Result":
        subject = participant_name(subject)
        check_choice(f"participant of {method} named", subject, self.subjects(method))
        return Result(self, method, subject)

    def results(self, method: str) -> list["Result"]:
        return [Result(self, method, subject) for subject in self.subjects(method)]

    def targets(self, key: str) -> Targets:
        if key not in self._targets:
            entry = self.manifest.spaces[key]
            self._targets[key] = Targets(entry, self.arrays(entry.arrays))
        return self._targets[key]

    def arrays(self, file: str) -> ArrayFile:
        return ArrayFile(self.path / file, self.test.ids)


class Result:
    """One method's predictions for one participant.

    A space is `clip` or `vae`. Where `alpha` is left out, the frozen value applies.
    """

    def __init__(self, study: Study, name: str, subject: str) -> None:
        self.study, self.name, self.subject = study, name, subject
        self.method = study.manifest.methods[name]
        self.entry = self.method.results[subject]

    @cached_property
    def arrays(self) -> ArrayFile:
        if self.entry.arrays is None:
            raise EEGSightError(
                f"{self.study.path} lists no arrays for {self.subject}. Restore it."
            )
        return self.study.arrays(self.entry.arrays)

    def targets(self, space: str, arm: str | None = None) -> Targets:
        """For a contrastive method, the pictures as that arm (the main one) embeds them."""
        check_choice("space", space, self.method.spaces)
        key = self.method.spaces[space]
        stream = self.method.arms[arm or self.method.main_arm].streams[space][0]
        if (learned := f"gallery/{space}/{stream}") in self.arrays:
            return Targets(self.study.manifest.spaces[key], self.arrays, learned)
        return self.study.targets(key)

    def stream(self, space: str, stream: str, row: int | None = None) -> np.ndarray:
        """One stream's predictions: (pictures, width), or (width,) for one row."""
        return self.arrays.read(f"latents/{space}/{stream}", row)

    def weights(self, arm: str, space: str, alpha: float | np.ndarray | None = None) -> np.ndarray:
        """The arm's weight for each of `method.streams(space)`: (streams,) or (alphas, streams)."""
        check_choice("arm", arm, self.method.arms)
        check_choice("space", space, self.method.spaces)
        used, streams = self.method.arms[arm].streams[space], self.method.streams(space)
        weights = np.zeros((*np.shape(0 if alpha is None else alpha), len(streams)))
        columns = [streams.index(stream) for stream in used]
        if len(used) == 1:
            weights[..., columns] = 1
        else:
            frozen = (self.method.fusion | self.method.arms[arm].fusion)[space].alpha
            weights[..., columns] = fusion_weights(frozen if alpha is None else alpha)
        return weights

    def latents(
        self, arm: str, space: str = "clip", alpha: float | None = None, row: int | None = None
    ) -> np.ndarray:
        """Predictions before any rescaling: (pictures, width), or (width,) for one row."""
        shares = zip(self.weights(arm, space, alpha), self.method.streams(space), strict=True)
        first, *rest = (float(w) * self.stream(space, name, row) for w, name in shares if w)
        return sum(rest, first)

    @cached_property
    def caption_latents(self) -> np.ndarray | None:
        """(test pictures, width), for a method with captions."""
        captions = self.method.captions
        return self.study.arrays(captions.arrays)["test"] if captions and captions.arrays else None

    @cached_property
    def trust(self) -> ArrayFile | dict[str, np.ndarray]:
        """Controls and resamplings, which imported results lack."""
        return self.study.arrays(self.entry.trust) if self.entry.trust else {}

    def sweep_arrays(self, sweep: str) -> dict[str, np.ndarray]:
        """This participant's ranks in the finished cells of a sweep."""
        if sweep not in self.entry.sweeps:
            return {}
        arrays = self.study.arrays(self.entry.sweeps[sweep])
        return {name: arrays[name] for name in arrays.names}

    def products(self, space: str) -> np.ndarray:
        """Inner products for `metrics.pcc` and `metrics.cosine`, to be used with `weights`."""
        return self.arrays[f"products/{space}"]


def open_study(path: "str | Path | Study") -> Study:
    """Open the folder that `run` or `import_latents` wrote."""
    return path if isinstance(path, Study) else Study(Path(path).expanduser())
