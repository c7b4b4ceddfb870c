"""`generate`: pictures from a study's latents, and their image metrics."""

import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from eegsight.allocator import reusing_memory
from eegsight.data.dataset import Subjects, choose_participants
from eegsight.data.pictures import PictureSet, to_webp
from eegsight.decode.decoders import DECODERS, NEEDS, Decoder, Placement, Sampling, usable_decoders
from eegsight.decode.stored import decode_entry, decode_name, stream_weights
from eegsight.errors import EEGSightError, check_choice, listing
from eegsight.figures.provenance import marks
from eegsight.files import replacing
from eegsight.names import file_name, split_names
from eegsight.pipeline.image_scoring import StudyScorer, imported_pictures
from eegsight.progress import log, track
from eegsight.study.change import changing, store
from eegsight.study.decodes import DecodeEntry, DecoderName
from eegsight.study.fullsize import FullSize
from eegsight.study.reader import Result, Study, open_study
from eegsight.study.storage import pack_pictures
from eegsight.study.writer import PICTURE_SIDE
from eegsight.targets.spaces import LatentSpace

Names = str | Sequence[str] | None
Chosen = list[tuple[Result, str]]  # With an arm each.


def generate(
    study: str | Path | Study,
    *,
    methods: Names = None,
    arms: Names = None,
    subjects: Subjects = None,
    decoders: Names = None,
    out: str | Path | None = None,
    model: str | Path | None = None,
    steps: int = Sampling.steps,
    guidance: float = Sampling.guidance,
    gamma: float = Sampling.gamma,
    seed: int = Sampling.seed,
    batch_size: int = Placement.batch_size,
    offload: bool | None = None,
    device: str = "auto",
    images: str | Path | None = None,
    metrics: Names = None,
    protocol: str = "mindeye",
    weights: Mapping[str, str] | None = None,
    controls: bool = True,
    overwrite: bool = False,
) -> Study:
    """Add pictures and their image metrics to a study. The same call continues after a stop.

    Parameters
    ----------
    methods, arms, subjects, decoders
        Lists, or text with commas. By default all, with each of `unclip` and `vae` that a
        method's latent spaces allow.
    out
        A folder to receive one full-size PNG per picture id.
    model
        A hub id or local folder to stand for the model that made the targets.
    steps, guidance, gamma, seed, batch_size, offload
        Of Stable UnCLIP. `offload` keeps only the running network on the GPU; None decides by the
        card's memory.
    images
        The test pictures, if the cache lacks them.
    metrics, protocol, weights
        As for `compare_images`. An empty list of metrics scores nothing.
    controls
        Whether to add the main arm's floor, and decode the true latents for the ceiling.
    overwrite
        Whether pictures that were made with other settings may be replaced.
    """
    study = Study(open_study(study).path)
    chosen = _choose(study, methods, arms, subjects)
    wanted = split_names(decoders)
    for name in wanted or ():
        check_choice("decoder", name, DECODERS)
    scorer = StudyScorer(study, images, split_names(metrics), protocol, device, weights)
    sampling, placement = (
        Sampling(steps, guidance, gamma, seed),
        Placement(device, batch_size, offload),
    )

    plans, source = [], None if model is None else str(model)
    for method, own in chosen.items():
        for name in usable_decoders(own[0][0]):
            if wanted is None or name in wanted:
                decoder = Decoder(name, own[0][0], source, sampling, placement)
                if not overwrite:
                    _check_nothing_is_replaced(decoder, method, study)
                plans.append((decoder, own))
    made: list[tuple[Result, str, DecoderName, FullSize]] = [
        (result, arm, "imported", imported_pictures(result))
        for own in chosen.values()
        for result, arm in own
        if wanted is None and decode_entry(result, arm, "imported")
    ]
    if not (plans or made):
        needs = " ".join(NEEDS[name] for name in wanted or DECODERS)
        raise EEGSightError(f"No decoder takes the latents of {listing(chosen)}. {needs}")

    ceilings = []
    while plans:  # A decoder that is done leaves the list, and so the GPU.
        decoder, own = plans.pop(0)
        for result, arm in own:
            kept = _make(decoder, result, arm, full_size=out is not None or overwrite)
            made.append((result, arm, decoder.name, kept))
            if out is not None:
                _export(kept, Path(out).expanduser(), result, arm, decoder.name)
        if overwrite:
            _drop_other_settings(study.path, own[0][0].name, decoder)
        if controls and decoder.space.weights and not decoder.space.folder:
            log.warning("No ceiling: it needs the folder %s as --model.", decoder.space.model)
        elif controls:
            ceilings.append(
                (own[0][0].name, decoder.name, _make_ceiling(decoder, own[0][0], overwrite))
            )
        del decoder
    for job in made:
        scorer.score(*job, with_floor=controls)
    for ceiling in ceilings:
        scorer.score_ceiling(*ceiling)
    scorer.report()
    return Study(study.path)


def lacks_vae_decodes(result: Result) -> bool:
    return not all(decode_entry(result, arm, "vae") for arm in result.method.arms)


def add_vae_decodes(result: Result, space: LatentSpace, device: str) -> None:
    """What `run` makes by itself: the VAE's pictures of every arm, without scores."""
    log.info("Decoding pictures with the VAE (--set decode=false skips this)")
    decoder = Decoder("vae", result, space.source, placement=Placement(device))
    for arm in result.method.arms:
        _make(decoder, result, arm, full_size=False)


def add_decodes(
    result: Result,
    arm: str,
    pictures: Iterable[bytes],
    decoder: DecoderName = "vae",
    settings: dict[str, Any] | None = None,
) -> None:
    """Store an arm's WebP pictures. Scores stay only if they belong to the very same ones."""
    study, name = result.study.path, decode_name(result, arm, decoder)
    packed = pack_pictures(pictures)
    with changing(study) as manifest:
        entry = DecodeEntry(
            decoder=decoder,
            settings=settings or {},
            weights=stream_weights(result, arm, decoder),
            pictures=store(
                study, "pictures", f"{result.name}-{result.subject}-{name}", ".zip", packed
            ),
        )
        decodes = manifest.methods[result.name].results[result.subject].decodes
        if name in decodes and decodes[name].pictures == entry.pictures:
            entry.scores = decodes[name].scores
        decodes[name] = entry


def as_webp(pictures: PictureSet) -> Iterable[bytes]:
    return pictures.map(lambda picture: to_webp(picture, PICTURE_SIDE))


def _choose(study: Study, methods: Names, arms: Names, subjects: Subjects) -> dict[str, Chosen]:
    results = [r for method in split_names(methods) or study.methods for r in study.results(method)]
    people = choose_participants(subjects, {result.subject for result in results}, study.path)
    results = [result for result in results if result.subject in people]
    wanted = split_names(arms)
    for arm in wanted or ():
        check_choice("arm", arm, dict.fromkeys(a for r in results for a in r.method.arms))
    chosen: dict[str, Chosen] = {}
    for result in results:
        for arm in result.method.arms:
            if not wanted or arm in wanted:
                chosen.setdefault(result.name, []).append((result, arm))
    return chosen


def _check_nothing_is_replaced(decoder: Decoder, method: str, study: Study) -> None:
    """Of the whole method, since one table must not mix pictures of different settings."""
    for result, arm in ((own, arm) for own in study.results(method) for arm in own.method.arms):
        entry = decode_entry(result, arm, decoder.name)
        if entry and not decoder.made(entry):
            other = (
                f"{key} {entry.settings.get(key)}"
                for key in entry.settings | decoder.settings
                if entry.settings.get(key) != decoder.settings.get(key)
            )
            raise EEGSightError(
                f"The study holds {decoder.label} pictures of {method} with other settings "
                f"({listing(other)}). Repeat those settings, or pass --overwrite, which discards "
                "all of them."
            )


def _drop_other_settings(study: Path, method: str, decoder: Decoder) -> None:
    with changing(study) as manifest:
        for result in manifest.methods[method].results.values():
            result.decodes = {
                name: entry
                for name, entry in result.decodes.items()
                if entry.decoder != decoder.name or decoder.made(entry)
            }


@reusing_memory()
def _make(decoder: Decoder, result: Result, arm: str, full_size: bool) -> FullSize:
    """Bring the study up to date; `full_size` also restores what the cache has lost."""
    job = decoder.job(result, arm)
    current = Study(result.study.path).result(result.name, result.subject)
    entry = decode_entry(current, arm, decoder.name)
    is_stored = entry is not None and decoder.made(entry)
    if full_size or not is_stored:
        rows = job.kept.missing()
        title = f"{result.name}, {result.subject}, {arm}: {decoder.label}"
        for _ in track(decoder.render(job, rows), title, len(rows)):
            pass
        if rows or not is_stored:
            add_decodes(result, arm, as_webp(job.kept.pictures), decoder.name, decoder.settings)
    return job.kept


@reusing_memory()
def _make_ceiling(decoder: Decoder, result: Result, overwrite: bool) -> FullSize:
    """The true latents are everyone's, so a method has one such set for each decoder."""
    job, study = decoder.job(result, None), result.study.path
    entry = Study(study).manifest.methods[result.name].ceilings.get(decoder.name)
    if overwrite or entry is None or not decoder.made(entry):
        rows = job.kept.missing()
        for _ in track(decoder.render(job, rows), f"True latents: {decoder.label}", len(rows)):
            pass
        packed = pack_pictures(as_webp(job.kept.pictures))
        with changing(study) as manifest:
            file = store(study, "pictures", f"ceiling-{decoder.name}", ".zip", packed)
            scores = entry.scores if entry and entry.pictures == file else {}
            manifest.methods[result.name].ceilings[decoder.name] = DecodeEntry(
                decoder=decoder.name,
                settings=decoder.settings,
                weights=[],
                pictures=file,
                scores=scores,
            )
    return job.kept


def _export(kept: FullSize, out: Path, result: Result, arm: str, decoder: str) -> None:
    folder = out.joinpath(*map(file_name, (result.name, decoder, arm, result.subject)))
    for row, name in enumerate(_png_names(result.study.test.ids)):
        with replacing(folder / name, durable=False) as partial:
            shutil.copyfile(kept.path(row), partial)
    (folder / "origin.txt").write_text(marks([result]) + "\n", "utf-8")


def _png_names(ids: Sequence[str]) -> list[str]:
    """By picture id; by row where ids would merge or lead out of the folder."""
    paths = [PurePosixPath(picture) for picture in ids]
    if all(p.name and not Path(p).anchor and ".." not in Path(p).parts for p in paths):
        names = [str(path.with_suffix(".png")) for path in paths]
        if len({name.casefold() for name in names}) == len(ids):
            return names
    return [f"{row}.png" for row in range(len(ids))]
