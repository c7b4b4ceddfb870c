"""Anyone's finished reconstructions, as a method without latents."""

from collections.abc import Mapping
from pathlib import Path

from eegsight import __version__
from eegsight.data.stimuli import open_test_stimuli
from eegsight.image_metrics.pairing import pair_pictures
from eegsight.image_metrics.scorer import Scorer
from eegsight.names import split_names
from eegsight.pipeline.generating import Names, add_decodes, as_webp
from eegsight.pipeline.image_scoring import StudyScorer, imported_pictures
from eegsight.study.importing import ARM, checked_subject
from eegsight.study.reader import Study
from eegsight.study.schema import Arm, MethodEntry, ResultEntry
from eegsight.study.writer import Outcome, StudyWriter


def import_reconstructions(
    reconstructions: str | Path,
    images: str | Path,
    out: str | Path,
    *,
    name: str = "imported",
    subject: str | int = 1,
    repetitions: int | None = None,
    simulated: bool = False,
    metrics: Names = None,
    protocol: str = "mindeye",
    device: str = "auto",
    weights: Mapping[str, str] | None = None,
    overwrite: bool = False,
) -> Study:
    """Add one participant's pictures to a study, creating it if need be, and score them.

    Files are paired with the test pictures in `images`, and scored, as by `compare_images`. The
    other parameters are those of `import_latents`.
    """
    subject, stimuli = checked_subject(name, subject), open_test_stimuli(Path(images).expanduser())
    pictures = pair_pictures(Path(reconstructions).expanduser(), stimuli.test)
    options = split_names(metrics), protocol, device, weights
    Scorer(stimuli.test, *options)  # Refuses wrong options before anything is written.
    copies = list(as_webp(pictures))
    method = MethodEntry(
        recipe="reconstructions",
        protocol="imported",
        settings={},
        versions={"eegsight": __version__},
        spaces={},
        arms={ARM: Arm(label="Imported", streams={})},
    )
    entry = ResultEntry(fingerprint=pictures.fingerprint, repetitions=repetitions)
    writer = StudyWriter(Path(out), "simulated" if simulated else "recorded", stimuli)
    if not writer.is_finished(name, method, subject, entry.fingerprint, overwrite):
        writer.start()
        writer.add_result(name, method, subject, Outcome(entry), overwrite)
    result = Study(writer.path).result(name, subject)
    add_decodes(result, ARM, copies, "imported")
    imported_pictures(result).copy_from(pictures)
    scorer = StudyScorer(result.study, images, *options)
    scorer.score(result, ARM, "imported", imported_pictures(result))
    scorer.report()
    return Study(writer.path)
