"""A methods paragraph, in which every number comes from the study's manifest."""

from collections.abc import Callable, Iterable, Iterator

from eegsight.analysis.scores import image_measures, pcc_spaces, scorings
from eegsight.analysis.statistics import MIN_PARTICIPANTS_TO_TEST, N_RESAMPLES
from eegsight.decode.stored import DECODER_LABELS, decode_entry
from eegsight.image_metrics.catalogue import METRICS, PROTOCOLS
from eegsight.reporting.contrastive_text import contrastive, dual_teacher, schedule, selection
from eegsight.study.reader import Result

RIDGE_RECIPES = ("linear", "tdenet")
PICTURES = {"unclip": "generated pictures", "vae": "VAE decodes", "imported": "pictures"}
RESCALING = {
    "model": "Before decoding, predictions were rescaled to the mean and SD of the training "
    "latents, using variances estimated on development data, so no picture depends on another.",
    "batch": "Before decoding, predictions were z-scored over the test set and given the mean and "
    "SD of the training latents, so that each picture depends on the other test pictures.",
    "none": "Predictions were decoded without rescaling.",
}


def data(result: Result) -> Iterator[str]:
    study, entry = result.study, result.entry
    results = study.results(result.name)
    count = f"{len(results)} participant{'s' * (len(results) > 1)}"
    trained = f"{len(study.train):,} training and " if study.train and entry.fitted_on else ""
    shown = f"{trained}{len(study.test):,} test pictures"
    yield f"We used {study.manifest.origin} EEG of {count}, with {shown}."
    if entry.window:
        start, stop = (round(1000 * edge) for edge in entry.window)
        rates = _either(f"{own.entry.sfreq:g}" for own in results if own.entry.sfreq)
        rate = f", sampled at {rates} Hz" * bool(rates)
        if band := result.method.settings.get("band"):
            rate += " and filtered from {:g} to {:g} Hz".format(*band)
        yield (
            f"The input was {_either(len(r.entry.channels) for r in results)} channels from "
            f"{start} to {stop} ms after picture onset{rate}."
        )
    if repetitions := _either(r.entry.repetitions for r in results if r.entry.repetitions):
        yield f"Repetitions averaged per test picture: {repetitions}."
    if result.method.protocol == "within-participant":
        yield "Each participant had a model of their own."
    elif result.method.protocol == "cross-participant":
        yield "Each participant was tested on a model that was fitted to other participants only."
    else:
        kind = "predicted latents" if result.method.spaces else "finished pictures"
        yield f"The {kind} were made by other software, and were scored as given."


def ridge(result: Result) -> Iterator[str]:
    if result.method.recipe not in RIDGE_RECIPES:
        return
    settings, spaces = result.method.settings, result.method.spaces
    targets = {"clip": "CLIP embeddings", "vae": "VAE latents"}
    described = (
        f"{targets[s]} of {result.targets(s).space.model} "
        f"({' × '.join(map(str, result.targets(s).shape))} values)"
        for s in spaces
    )
    yield f"The targets were {' and '.join(described)}."
    penalties = (f"λ = {settings[f'{s}_penalty']:g} for {s.upper()}" for s in spaces)
    yield (
        "A linear anchor mapped the averaged epoch, standardised with "
        f"training statistics, to the targets by ridge regression ({', '.join(penalties)})."
    )


def tdenet(result: Result) -> Iterator[str]:
    method, settings = result.method, result.method.settings
    if method.recipe != "tdenet":
        return
    if "vae" in method.spaces:
        graph = settings["graph"]
        yield (
            "TDE-Net's structural stream, a graph network over each trial's log spectra "
            f"({graph['neighbours']} links per electrode, itself included), was trained by "
            f"contrasting repetitions (temperature {graph['temperature']:g}; "
            f"{schedule(settings, graph)}); its features and the raw EEG were mapped to the VAE "
            f"latents (λ = {settings['stream_vae_penalty']:g})."
        )
    yield (
        "The semantic stream, a multi-scale temporal network, was trained with a cosine loss "
        f"({schedule(settings, settings['semantic'])}) and mapped to the CLIP embeddings "
        f"(λ = {settings['clip_penalty']:g})."
    )
    alphas = " and ".join(f"{f.alpha:.2f} for {s.upper()}" for s, f in method.fusion.items())
    yield (
        "Predictions were fused as α · anchor + (1 − α) · stream. α was chosen in steps of 0.05 by "
        f"the participants' mean PCC on {100 * settings['development_share']:g} % of the training "
        f"conditions, held out with seed {settings['seed']}, and came to {alphas}; all models were "
        "then refitted on all training conditions."
    )
    if (own := method.arms.get("encoder")) is not None:
        alphas = " and ".join(f"{f.alpha:.2f} for {s.upper()}" for s, f in own.fusion.items())
        yield (
            f"A further arm fused the anchor with a {settings['stream_encoder']} encoder, trained "
            f"on the same input. Its λ and α ({alphas}) were chosen on the same held-out data."
        )


def pictures(result: Result) -> Iterator[str]:
    results = result.study.results(result.name)
    entries = [
        entry
        for each in results
        for arm in each.method.arms
        for decoder in DECODER_LABELS
        if (entry := decode_entry(each, arm, decoder))
    ]
    rule = result.method.settings.get("rescale")
    if rule in RESCALING and (entries or result.method.protocol == "imported"):
        yield RESCALING[rule]
    if any(entry.decoder == "vae" for entry in entries):
        yield "The VAE's decoder turned the predicted VAE latents into pictures."
    start = " plus {gamma:g} times the VAE latent" * ("vae" in result.method.spaces)
    unclip = (
        "Stable UnCLIP ({model}) generated pictures conditioned on the predicted CLIP embedding, "
        f"starting from Gaussian noise{start} "
        "({steps} steps, guidance {guidance:g}, seed {seed})."
    )
    yield from dict.fromkeys(unclip.format(**e.settings) for e in entries if e.decoder == "unclip")


def scoring(result: Result) -> Iterator[str]:
    results = result.study.results(result.name)
    if result.method.spaces:
        centred = result.targets("clip").mean is not None
        yield (
            f"The {len(result.study.test):,} test pictures were ranked by cosine similarity to "
            f"each prediction{', after subtracting the training mean' * centred}."
        )
    if pcc_spaces(result):
        yield "PCC is the Pearson correlation of a predicted with the true latent."
    for kind in scorings(results):
        found = [image_measures(each, arm, kind) for each in results for arm in each.method.arms]
        *rest, last = (m.label for name, m in METRICS.items() if any(name in f for f in found))
        names = " and ".join(filter(None, (", ".join(rest), last)))
        copies = any(measure.from_copies for each in found for measure in each.values())
        yield (
            f"The {PICTURES[kind.decoder]} were scored by {names} "
            f"under the {PROTOCOLS[kind.protocol].label} protocol"
            f"{', on compressed copies' * copies}."
        )


def statistics(result: Result) -> Iterator[str]:
    count, bootstrap = (
        len(result.method.results),
        f"bootstrap over pictures ({N_RESAMPLES:,} resamples)",
    )
    source = "Student's t over participants" if count > 1 else f"a {bootstrap}"
    yield f"Intervals are 95 % intervals from {source}."
    if len(result.method.arms) > 1:
        yield (
            "Arms were compared by Wilcoxon's signed-rank test, Holm-corrected within each metric."
            if count >= MIN_PARTICIPANTS_TO_TEST
            else f"Arms were compared by a paired {bootstrap}, which holds for these people only."
        )
    yield f"The software was EEGSight {result.method.versions.get('eegsight', '')}."


# In the paragraph's order. Each gives the sentences that apply to a method, which may be none.
SENTENCES: tuple[Callable[[Result], Iterable[str]], ...] = (
    data,
    ridge,
    tdenet,
    contrastive,
    dual_teacher,
    selection,
    pictures,
    scoring,
    statistics,
)


def methods_paragraph(result: Result) -> str:
    notes = (note for each in result.study.results(result.name) for note in each.entry.notes)
    sentences = [sentence for source in SENTENCES for sentence in source(result)]
    return " ".join([*sentences, *dict.fromkeys(notes)])


def _either(values: Iterable[object]) -> str:
    """Participants may differ."""
    return " or ".join(dict.fromkeys(map(str, values)))
