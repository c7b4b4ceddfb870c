"""A simulated participant of any size, with random latents already in the cache."""

from pathlib import Path

import numpy as np
from PIL import Image

from eegsight.data.montage import THINGS_EEG2
from eegsight.data.readers.things_eeg2 import DATA_KEY, FILES, SIMULATION_KEY
from eegsight.data.stimuli import SPLIT_FOLDERS, open_stimuli
from eegsight.methods.network_settings import DualTeacherSettings
from eegsight.methods.settings import LinearSettings
from eegsight.targets.extraction import Extractor
from eegsight.targets.spaces import LatentSpace

TIMES = np.arange(-20, 80) / 100
N_CAUSES = 32  # Both the EEG and every latent follow this many numbers per picture.


def write_experiment(folder: Path, n_train: int, n_test: int, test_repetitions: int) -> None:
    """63 channels at 100 Hz in the official layout, with the `paper` preset's latents."""
    rng = np.random.default_rng(0)
    patterns = rng.standard_normal((N_CAUSES, len(THINGS_EEG2), len(TIMES)), np.float32)
    patterns *= 0.01 * (abs(TIMES - 0.25) < 0.2)
    causes = {}
    for split, count, repetitions in (("train", n_train, 4), ("test", n_test, test_repetitions)):
        for row in range(count):
            concept = row // 10 if split == "train" else row
            own = folder / SPLIT_FOLDERS[split] / f"{concept:05d}_{split}_{concept}"
            own.mkdir(parents=True, exist_ok=True)
            picture = Image.fromarray(rng.integers(256, size=(4, 4, 3), dtype=np.uint8))
            picture.resize((500, 500) if split == "test" else (64, 64)).save(own / f"{row:05d}.jpg")
        causes[split] = rng.standard_normal((count, N_CAUSES), np.float32)
        eeg = rng.standard_normal((count, repetitions, *patterns.shape[1:]), np.float32)
        eeg += np.tensordot(causes[split], patterns, 1)[:, None]
        content = {DATA_KEY: eeg, "ch_names": [*THINGS_EEG2], "times": TIMES, SIMULATION_KEY: {}}
        (folder / "sub-01").mkdir(exist_ok=True)
        np.save(folder / "sub-01" / FILES[split], np.array(content, object))

    stimuli = open_stimuli(folder)
    for settings in (LinearSettings(preset="paper"), DualTeacherSettings(preset="paper")):
        for space in settings.views().values():
            mixing = rng.standard_normal((N_CAUSES, *_shape(space)), np.float32)
            for split, own_causes in causes.items():
                extractor, pictures = Extractor(space), getattr(stimuli, split)
                for row, cause in enumerate(own_causes):
                    extractor.keep(pictures, row, np.tensordot(cause, mixing, 1))


def _shape(space: LatentSpace) -> tuple[int, ...]:
    layers = len(space.blur.widths) if space.blur else space.blocks or 1
    return (4, 96, 96) if space.kind == "vae" else (1024 * layers,)
