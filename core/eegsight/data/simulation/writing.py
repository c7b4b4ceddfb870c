"""Writing simulated participants and their pictures to a folder."""

import json
import shutil
from pathlib import Path, PurePosixPath

import numpy as np

from eegsight.data.montage import THINGS_EEG2
from eegsight.data.pictures import PictureSet, concept_of, find_pictures
from eegsight.data.readers import things_eeg2
from eegsight.data.simulation.head import TIMES, Head
from eegsight.data.simulation.responses import picture_responses
from eegsight.data.stimuli import (
    DESCRIPTION_FILE,
    METADATA_FILE,
    SPLIT_FOLDERS,
    Description,
    open_stimuli,
    read_description,
)
from eegsight.devices import resolve_device
from eegsight.errors import EEGSightError, require_training_extra
from eegsight.files import replacing
from eegsight.progress import log
from eegsight.targets.extraction import Extractor
from eegsight.targets.spaces import LatentSpace

NETWORK = "timm/resnet18.a1_in1k"
RECORD_FILE = "simulation.json"
TEST_SHARE = 0.15


def simulate(
    pictures: str | Path,
    out: str | Path,
    *,
    subjects: int = 4,
    repetitions: int = 4,
    test_repetitions: int = 80,
    noise: float = 1.0,
    seed: int = 0,
    network: str | None = None,
    device: str = "auto",
) -> Path:
    """Write participants (63 electrodes, 100 Hz, −0.2 to 0.8 s) and copy their pictures to `out`.

    Parameters
    ----------
    pictures
        A folder with `training_images/` and `test_images/`, or any folder of pictures, of which
        15 % of the concepts (subfolders, or else files) are then held out for testing.
    subjects
        How many participants. Those already in `out` are kept.
    noise
        Amplitude of the background, relative to the default.
    network
        The timm model, by hub id or folder, whose features drive the late sources.
    """
    if min(subjects, repetitions, test_repetitions) < 1 or seed < 0 or not 0 <= noise < np.inf:
        raise EEGSightError(
            "Subjects and repetitions must be at least 1, and noise and seed at least 0."
        )
    require_training_extra("Simulating")
    out = Path(out)
    train, test, description = _split(Path(pictures), seed)
    space = LatentSpace(kind="timm", model=NETWORK, layer="last two stages, pooled", size=160)
    space = space.with_model(network)
    record = {
        "pictures": [train.fingerprint, test.fingerprint],
        "repetitions": [repetitions, test_repetitions],
        "noise": noise,
        "seed": seed,
        "network": space.model,
    }
    _check_destination(out, record)
    responses = picture_responses(train, test, Extractor(space, resolve_device(device)))
    with replacing(out / RECORD_FILE) as partial:
        partial.write_text(json.dumps(record, indent=1))
    _copy_pictures({"train": train, "test": test}, description, out)

    for number in range(1, subjects + 1):
        paths = {s: out / f"sub-{number:02d}" / name for s, name in things_eeg2.FILES.items()}
        if all(path.exists() for path in paths.values()):
            continue
        log.info("Simulating participant %d of %d", number, subjects)
        head = Head(responses.fields, seed, number, noise)
        epochs = head.record(responses.train, repetitions)
        whitener = _whitener(epochs)
        _save(paths["train"], epochs, whitener, record)
        _save(paths["test"], head.record(responses.test, test_repetitions), whitener, record)
    return out


def _split(folder: Path, seed: int) -> tuple[PictureSet, PictureSet, Description]:
    if any((folder / name).is_dir() for name in SPLIT_FOLDERS.values()):
        stimuli = open_stimuli(folder)
        assert stimuli.train is not None
        return stimuli.train, stimuli.test, stimuli.description
    everything = PictureSet(folder, tuple(find_pictures(folder)))
    concepts = sorted(set(everything.concepts))
    if len(concepts) < 4:
        raise EEGSightError(
            f"{folder} holds {len(concepts)} concepts. Simulating needs at least 4."
        )
    n_test = max(2, round(TEST_SHARE * len(concepts)))
    held_out = set(np.random.default_rng(seed).permutation(concepts)[:n_test])
    train = tuple(p for p in everything.ids if concept_of(p) not in held_out)
    test = {concept_of(p): p for p in reversed(everything.ids) if concept_of(p) in held_out}
    return (
        PictureSet(folder, train),
        PictureSet(folder, tuple(sorted(test.values()))),
        read_description(folder, everything),
    )


def _check_destination(out: Path, record: dict[str, object]) -> None:
    if (out / RECORD_FILE).exists():
        if json.loads((out / RECORD_FILE).read_text()) != record:
            raise EEGSightError(
                f"{out} holds a simulation with other pictures or settings. Choose another --out."
            )
    elif out.is_file() or any(out.glob("[!.]*")):
        raise EEGSightError(f"{out} is not empty. Choose a new folder for --out.")


def _copy_pictures(splits: dict[str, PictureSet], description: Description, out: Path) -> None:
    metadata = {}
    for split, pictures in splits.items():
        ids = [PurePosixPath(p if "/" in p else f"{Path(p).stem}/{p}") for p in pictures.ids]
        for source, name in zip(pictures.ids, ids, strict=True):
            if not (copy := out / SPLIT_FOLDERS[split] / name).exists():
                with replacing(copy, durable=False) as partial:
                    shutil.copyfile(pictures.folder / source, partial)
        metadata[f"{split}_img_concepts"] = [str(name.parent) for name in ids]
        metadata[f"{split}_img_files"] = [name.name for name in ids]
    with replacing(out / METADATA_FILE) as partial:
        np.save(partial, np.array(metadata, object))
    with replacing(out / DESCRIPTION_FILE) as partial:
        partial.write_text(description.model_dump_json(indent=1), "utf-8")


def _whitener(epochs: np.ndarray) -> np.ndarray:
    """Σ^(-1/2) of the training epochs, as the released data is noise-normalised too."""
    trials = epochs.reshape(-1, *epochs.shape[2:])[:2000]
    centred = (trials - trials.mean(axis=0)).transpose(1, 0, 2).reshape(trials.shape[1], -1)
    values, vectors = np.linalg.eigh(np.cov(centred))
    return (vectors / np.sqrt(values + 0.01 * values.mean()) @ vectors.T).astype(np.float32)


def _save(path: Path, epochs: np.ndarray, whitener: np.ndarray, record: dict[str, object]) -> None:
    stored = np.zeros((*epochs.shape[:2], len(THINGS_EEG2) + 1, len(TIMES)))
    stored[:, :, :-1] = whitener @ epochs
    stored[:, :, -1, np.argmin(np.abs(TIMES))] = np.arange(1, len(epochs) + 1)[:, None]
    content = {
        things_eeg2.DATA_KEY: stored,
        "ch_names": [*THINGS_EEG2, things_eeg2.TRIGGER_ROW],
        "times": TIMES,
        things_eeg2.SIMULATION_KEY: record,
    }
    with replacing(path) as partial:
        np.save(partial, np.array(content, object))
