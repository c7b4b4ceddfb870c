"""Adding image metrics to the pictures that a study holds."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from eegsight.data.stimuli import open_test_stimuli
from eegsight.decode.stored import DECODER_LABELS, decode_entry, decode_name
from eegsight.image_metrics.scorer import Scorer
from eegsight.progress import log
from eegsight.study.change import changing, store_arrays
from eegsight.study.decodes import DecoderName, ImageScores
from eegsight.study.fullsize import FullSize, originals
from eegsight.study.reader import Result, Study
from eegsight.study.storage import PicturePack
from eegsight.study.writer import StudyWriter


def imported_pictures(result: Result) -> FullSize:
    return FullSize(len(result.study.test), "imported", result.entry.fingerprint)


class StudyScorer:
    """Scores full-size pictures where the cache has them, and else the study's copies."""

    def __init__(
        self,
        study: Study,
        images: str | Path | None,
        metrics: Sequence[str] | None,
        protocol: str,
        device: str,
        weights: Mapping[str, str] | None,
    ) -> None:
        if images is not None:
            stimuli = open_test_stimuli(Path(images).expanduser())
            StudyWriter(study.path, study.manifest.origin, stimuli)  # Refuses other pictures.
            originals(study).copy_from(stimuli.test)
        truth, self.truth_is_copied = originals(study).or_copies(study.test.pictures)
        self.scorer = Scorer(truth, metrics, protocol, device, weights)
        self.saw_copies = False

    def score(self, result: Result, arm: str, decoder: DecoderName, kept: FullSize) -> None:
        """Compute what the study lacks, or has only from copies that can now be bettered."""
        study, protocol = Study(result.study.path), self.scorer.protocol
        result = study.result(result.name, result.subject)
        entry = decode_entry(result, arm, decoder)
        if entry is None or not self.scorer.metrics:
            return
        pictures, is_copied = kept.or_copies(PicturePack(study.path / entry.pictures))
        is_copied |= self.truth_is_copied
        values, from_copies = {}, set[str]()
        if stored := entry.scores.get(protocol):
            file = study.arrays(stored.arrays)
            values, from_copies = {name: file[name] for name in file.names}, {*stored.from_copies}
        done = values.keys() if is_copied else values.keys() - from_copies
        if not (pending := self.scorer.available(m for m in self.scorer.metrics if m not in done)):
            return

        log.info(
            "Scoring %s, %s, %s: %s", result.name, result.subject, arm, DECODER_LABELS[decoder]
        )
        values |= self.scorer.score([pictures], pending)[0]
        from_copies = from_copies.union(pending) if is_copied else from_copies.difference(pending)
        self.saw_copies |= is_copied
        name = decode_name(result, arm, decoder)
        with changing(study.path) as manifest:
            current = manifest.methods[result.name].results[result.subject].decodes.get(name)
            if current and current.pictures == entry.pictures:  # Else another job replaced them.
                arrays = store_arrays(study.path, f"images-{result.name}-{result.subject}", values)
                current.scores[protocol] = ImageScores(
                    arrays=arrays, from_copies=sorted(from_copies)
                )

    def report(self) -> None:
        for metric, reason in self.scorer.missing.items():
            log.warning("%s is missing. %s", metric, reason)
        if self.saw_copies:
            log.warning(
                "The cache lacks the full-size pictures, so the study's compressed copies were "
                "scored, and the scores say so. For exact ones, pass %s.",
                "the test pictures with --images"
                if self.truth_is_copied
                else "--overwrite to decode again, or repeat the import",
            )
