"""A study of THINGS-EEG2's full size, filled with random numbers. It is for timing only."""

from pathlib import Path

import numpy as np
from PIL import Image

from eegsight.data.montage import POSTERIOR, THINGS_EEG2, scalp_positions
from eegsight.data.pictures import PictureSet, to_webp
from eegsight.data.stimuli import Description, Stimuli
from eegsight.decode.preview import fit_preview
from eegsight.methods.settings import TDENetSettings
from eegsight.methods.tdenet import RECIPE
from eegsight.models.metrics import ALPHAS
from eegsight.pipeline.generating import add_decodes
from eegsight.pipeline.planning import describe_method
from eegsight.study.reader import Study
from eegsight.study.schema import ResultEntry
from eegsight.study.writer import PICTURE_SIDE, Outcome, StudyWriter

N_SUBJECTS, N_TRAIN, N_TEST = 10, 16_540, 200
SHAPES = {"clip": (1024,), "vae": (4, 96, 96)}


def full_size_study(folder: Path) -> Path:
    rng = np.random.default_rng(0)

    def noise(*shape: int) -> np.ndarray:
        return rng.standard_normal(shape, np.float32)

    ids = tuple(f"picture_{row:03d}.jpg" for row in range(N_TEST))
    for name in ids:  # This much detail compresses about as a photograph does.
        pixels = rng.integers(256, size=(20, 20, 3), dtype=np.uint8)
        Image.fromarray(pixels).resize((500, 500)).save(folder / name)
    test, train = PictureSet(folder, ids), PictureSet(folder, (ids * N_TRAIN)[:N_TRAIN])
    writer = StudyWriter(folder / "study", "simulated", Stimuli(train, test, Description()))
    settings = TDENetSettings(preset="paper")
    method = describe_method("tdenet", RECIPE, settings, settings.spaces(), "cpu")

    truth = {space: noise(N_TEST, int(np.prod(shape))) for space, shape in SHAPES.items()}
    extras = {
        "clip": {"train": noise(N_TRAIN, 1024).astype(np.float16)},
        "vae": fit_preview(noise(4, *SHAPES["vae"]), test),
    }
    for role, space in settings.spaces().items():
        moments = {"mean": truth[role].mean(axis=0), "std": truth[role].std(axis=0)}
        writer.add_space(
            space.key, space, SHAPES[role], {"test": truth[role], **moments, **extras[role]}
        )

    decodes = list(test.map(lambda picture: to_webp(picture, PICTURE_SIDE)))
    for subject in (f"sub-{number:02d}" for number in range(1, N_SUBJECTS + 1)):
        evoked = {
            "evoked": noise(N_TEST, 63, 100),
            "scale": np.ones(1),
            "positions": scalp_positions(THINGS_EEG2),
        }
        writer.add_evoked(
            subject,
            evoked,
            channels=THINGS_EEG2,
            sfreq=100,
            tmin=-0.2,
            repetitions=80,
            fingerprint="",
        )
        latents, findings = (
            {},
            {"channel_weights": noise(17), "windows/end": np.arange(1, 11) * 0.08},
        )
        for role, true in truth.items():
            streams, fused = method.streams(role), method.arms["full"].streams[role][1]
            latents[role] = {name: 0.08 * true + noise(*true.shape) for name in streams}
            findings |= {
                f"spread/{role}": np.ones(
                    (2, len(streams), len(streams), true.shape[1]), np.float32
                ),
                f"development/{role}/{fused}": 0.2 - (ALPHAS - rng.uniform(0.4, 0.7)) ** 2 / 10,
                f"development/{role}/mean_only": np.zeros(()),
                f"windows/{role}": noise(10, N_TEST),
            }
        entry = ResultEntry(
            fingerprint="", repetitions=80, channels=list(POSTERIOR), window=(0, 0.8)
        )
        writer.add_result("tdenet", method, subject, Outcome(entry, latents, findings))
    for result in Study(writer.path).results("tdenet"):
        for arm in ("baseline", "anchor", "full"):
            add_decodes(result, arm, decodes)
    return writer.path
