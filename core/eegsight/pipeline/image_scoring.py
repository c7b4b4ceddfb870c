"""Adding image metrics to the pictures that a study holds."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from eegsight.allocator import reusing_memory
from eegsight.data.pictures import PictureSet
from eegsight.data.stimuli import open_test_stimuli
from eegsight.decode.stored import DECODER_LABELS, decode_entry, decode_name
from eegsight.files import file_digest
from eegsight.image_metrics.catalogue import METRICS
from eegsight.image_metrics.scorer import Scorer
from eegsight.progress import log
from eegsight.study.change import changing, store_arrays
from eegsight.study.decodes import DecodeEntry, DecoderName, ImageScores
from eegsight.study.fullsize import FullSize, originals
from eegsight.study.reader import Result, Study
from eegsight.study.schema import Manifest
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
        own = {metric: Path(path).expanduser() for metric, path in (weights or {}).items()}
        self.weights = {
            metric: file_digest(path) if path.is_file() else path.name
            for metric in self.scorer.metrics
            for name, path in own.items()
            if METRICS[metric].network in (name, name in METRICS and METRICS[name].network)
        }
        self.path, self.saw_copies = study.path, False

    def score(
        self,
        result: Result,
        arm: str,
        decoder: DecoderName,
        kept: FullSize,
        with_floor: bool = True,
    ) -> None:
        """Compute what the study lacks, or has only from copies that can now be bettered."""
        name, main_arm = decode_name(result, arm, decoder), result.method.main_arm
        if decode_entry(Study(self.path).result(result.name, result.subject), arm, decoder):
            self._score(
                lambda own: own.methods[result.name].results[result.subject].decodes.get(name),
                kept,
                f"{result.name}, {result.subject}, {arm}: {DECODER_LABELS[decoder]}",
                with_floor and name == decode_name(result, main_arm, decoder),
            )

    def score_ceiling(self, method: str, decoder: DecoderName, kept: FullSize) -> None:
        title = f"{method}, true latents: {DECODER_LABELS[decoder]}"
        self._score(lambda own: own.methods[method].ceilings.get(decoder), kept, title, False)

    @reusing_memory()
    def _score(
        self,
        find: Callable[[Manifest], DecodeEntry | None],
        kept: FullSize,
        title: str,
        with_floor: bool,
    ) -> None:
        study, protocol = Study(self.path), self.scorer.protocol
        if (entry := find(study.manifest)) is None or not self.scorer.metrics:
            return
        pictures, is_copied = kept.or_copies(PicturePack(study.path / entry.pictures))
        is_copied |= self.truth_is_copied
        values, from_copies = {}, set[str]()
        if stored := entry.scores.get(protocol):
            file = study.arrays(stored.arrays)
            values, from_copies = {name: file[name] for name in file.names}, {*stored.from_copies}
        done = set(values) if is_copied else values.keys() - from_copies
        used = dict(stored.weights) if stored else {}
        done -= {metric for metric, key in self.weights.items() if used.get(metric) != key}
        lacking = (
            m
            for m in self.scorer.metrics
            if m not in done or (with_floor and f"floor/{m}" not in values)
        )
        if not (pending := self.scorer.available(lacking)):
            return
        log.info("Scoring %s", title)
        # The floor pairs each original with the decode of a picture half the test set away.
        half = len(pictures) // 2
        mismatched = PictureSet(pictures.folder, pictures.ids[half:] + pictures.ids[:half])
        own, *floors = self.scorer.score([pictures, *[mismatched] * with_floor], pending)
        values |= own | {
            f"floor/{metric}": array for each in floors for metric, array in each.items()
        }
        from_copies = from_copies.union(pending) if is_copied else from_copies.difference(pending)
        self.saw_copies |= is_copied
        with changing(study.path) as manifest:
            current = find(manifest)
            if current and current.pictures == entry.pictures:  # Else another job replaced them.
                arrays = store_arrays(study.path, f"images-{title}", values)
                current.scores[protocol] = ImageScores(
                    arrays=arrays,
                    from_copies=sorted(from_copies),
                    weights=used | {m: self.weights[m] for m in pending if m in self.weights},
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
