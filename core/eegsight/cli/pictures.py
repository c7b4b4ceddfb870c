"""Commands that bring in, generate, score and report on reconstructions."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import eegsight
from eegsight.cli.options import Device, Json, Out, Overwrite

commands = typer.Typer()

Metrics = Annotated[
    str | None,
    Option(
        help="Any of pixcorr, ssim, alexnet2, alexnet5, inception, clip, effnet and swav; or none. "
        "All by default."
    ),
]
Protocol = Annotated[str, Option(help="Of the image metrics: mindeye or perceptogram.")]
Weights = Annotated[
    list[str] | None, Option(metavar="METRIC=FILE", help="A local copy of a metric's weights.")
]


@commands.command("import")
def import_results(
    images: Annotated[Path, Option(metavar="DIR", help="The test pictures, in row order.")],
    out: Out,
    predicted: Annotated[
        str | None, Option(metavar="FILE[:KEY]", help="Predicted latents.")
    ] = None,
    targets: Annotated[
        str | None, Option(metavar="FILE[:KEY]", help="The true latents, for --predicted.")
    ] = None,
    perceptogram: Annotated[
        Path | None, Option(metavar="DIR", help="Perceptogram's folder, with its saved latents.")
    ] = None,
    reconstructions: Annotated[
        Path | None, Option(metavar="DIR", help="One participant's finished pictures.")
    ] = None,
    name: Annotated[
        str | None, Option(help="The method's name in the study: imported, or perceptogram.")
    ] = None,
    subject: Annotated[
        str | None, Option(help="Number or name. By default 1, or all of Perceptogram's.")
    ] = None,
    repetitions: Annotated[int | None, Option(min=1, help="Trials averaged per row.")] = None,
    simulated: Annotated[bool, Option("--simulated", help="The EEG was simulated.")] = False,
    metrics: Metrics = None,
    protocol: Protocol = "mindeye",
    weights: Weights = None,
    device: Device = "auto",
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Add another code base's latents (.npy, .npz, .pt, .safetensors) or pictures to a study."""
    from eegsight.cli.output import show_scores

    given = sum(source is not None for source in (predicted, perceptogram, reconstructions))
    if given != 1 or (predicted is None) != (targets is None):
        raise eegsight.EEGSightError(
            "Give one of: --predicted with --targets, --perceptogram, or --reconstructions."
        )
    shared: dict[str, Any] = {
        "repetitions": repetitions,
        "simulated": simulated,
        "overwrite": overwrite,
    }
    shared |= {} if name is None else {"name": name}
    one = "1" if subject is None else subject
    if perceptogram is not None:
        from eegsight.study.perceptogram import import_perceptogram

        study = import_perceptogram(perceptogram, images, out, subjects=subject, **shared)
    elif reconstructions is not None:
        from eegsight.pipeline.importing import import_reconstructions

        shared |= _scoring(metrics, protocol, weights, device)
        study = import_reconstructions(reconstructions, images, out, subject=one, **shared)
    else:
        assert predicted is not None and targets is not None
        study = eegsight.import_latents(predicted, targets, images, out, subject=one, **shared)
    show_scores(eegsight.score(study), as_json)


@commands.command()
def generate(
    study: Path,
    methods: Annotated[str | None, Option(help="Names in the study. All by default.")] = None,
    arms: Annotated[str | None, Option(help="For example anchor,full. All by default.")] = None,
    subjects: Annotated[str | None, Option(help="For example 1,2. All by default.")] = None,
    decoders: Annotated[
        str | None, Option(help="unclip, vae or both. By default, all that the latents allow.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Also write one full-size PNG per picture here.")
    ] = None,
    model: Annotated[
        str | None, Option(help="A hub id or local folder for the model that made the targets.")
    ] = None,
    steps: Annotated[int, Option(help="Stable UnCLIP's denoising steps.")] = 20,
    guidance: Annotated[float, Option(help="Its classifier-free guidance.")] = 7.5,
    gamma: Annotated[float, Option(help="The VAE latent's weight in its start.")] = 0.02,
    seed: Annotated[int, Option(help="Of its noise.")] = 0,
    batch_size: Annotated[int, Option(help="Pictures that it generates at once.")] = 1,
    offload: Annotated[
        bool | None, Option(help="Keep one network on the GPU at a time. Default: below 10 GB.")
    ] = None,
    device: Device = "auto",
    images: Annotated[
        Path | None, Option(metavar="DIR", help="The test pictures, if the cache lacks them.")
    ] = None,
    metrics: Metrics = None,
    protocol: Protocol = "mindeye",
    weights: Weights = None,
    controls: Annotated[bool, Option(help="Add the floor, and decode the true latents.")] = True,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace pictures made with other settings.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Add pictures and their image metrics to a study. Repeat it to continue after a stop."""
    from eegsight.cli.output import show_scores

    generated = eegsight.generate(
        study,
        methods=methods,
        arms=arms,
        subjects=subjects,
        decoders=decoders,
        out=out,
        model=model,
        steps=steps,
        guidance=guidance,
        gamma=gamma,
        seed=seed,
        batch_size=batch_size,
        offload=offload,
        controls=controls,
        images=images,
        overwrite=overwrite,
        **_scoring(metrics, protocol, weights, device),
    )
    rows = [row for row in eegsight.score(generated) if row["decoder"]]
    if rows or as_json:
        show_scores(rows, as_json, means_only=True)
    if out is None:
        typer.echo("The app shows the pictures. Add --out DIR for them as PNG files.", err=True)


@commands.command("compare-images")
def compare_images(
    reconstructions: Annotated[Path, Argument(help="Named by picture id, or 0.png, 1.png, …")],
    originals: Path,
    metrics: Metrics = None,
    protocol: Protocol = "mindeye",
    weights: Weights = None,
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Print the image metrics for any two folders of pictures."""
    from eegsight.analysis.scores import METRIC_LABELS

    options = _scoring(metrics, protocol, weights, device)
    found = eegsight.compare_images(reconstructions, originals, **options)
    for metric, reason in found.missing.items():
        typer.echo(f"{metric} is missing. {reason}", err=True)
    if not found.values:
        raise eegsight.EEGSightError("No metric could be computed. Choose others with --metrics.")
    if as_json:
        print(json.dumps(found.values | dict.fromkeys(found.missing), indent=1))
        return
    for metric, value in found.values.items():
        print(f"{METRIC_LABELS[metric]:<12}{value:.6f}")
    for metric in found.missing:
        print(f"{METRIC_LABELS[metric]:<12}missing")


@commands.command()
def report(
    study: Path,
    out: Annotated[Path, Option(metavar="DIR", help="A new folder, or an earlier report's.")],
    subject: Annotated[
        str | None, Option(help="Whom single-participant figures show. The first by default.")
    ] = None,
    formats: Annotated[str, Option(help="Of the figures: any of svg, pdf, png.")] = "svg,png",
) -> None:
    """Write a study's figures, tables and methods text, and one HTML page with them all."""
    from eegsight.reporting.writing import report

    print(report(study, out, subject=subject, formats=formats))


def _scoring(
    metrics: str | None, protocol: str, weights: list[str] | None, device: str
) -> dict[str, Any]:
    files = {}
    for pair in weights or ():
        metric, _, file = pair.partition("=")
        if not file:
            raise eegsight.EEGSightError(
                f"--weights {pair} lacks a part. Write --weights METRIC=FILE."
            )
        files[metric.strip().lower()] = file
    chosen = "" if metrics and metrics.lower() == "none" else metrics
    return {"metrics": chosen, "protocol": protocol, "weights": files, "device": device}
