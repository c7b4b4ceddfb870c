"""Commands that fit methods and score them."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import eegsight
from eegsight.cli.options import Device, Images, Json, Out, Overwrite, parse_settings

commands = typer.Typer()


Data = Annotated[Path, Option(metavar="DIR", help="The recordings.")]
Subjects = Annotated[str | None, Option(help="For example 1,2. All by default.")]
Protocol = Annotated[
    str | None, Option(help="within (default), or across: leave one participant out.")
]
LeaveOut = Annotated[str | None, Option(help="Across: whom to test. Each in turn by default.")]
Preset = Annotated[str | None, Option(help="paper (default with a GPU) or laptop.")]
Config = Annotated[Path | None, Option(help="Settings as TOML, YAML or JSON.")]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Such as epochs=5, or vae=false for a quick run."),
]
Jobs = Annotated[int | None, Option(help="Local processes. By GPUs, cores and memory by default.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Of a Dask cluster to run on.")]
Name = Annotated[str | None, Option(help="The method's name in the study.")]


@commands.command()
def run(
    method: Annotated[
        str,
        Argument(
            help="linear, tdenet, mindalign, dual-teacher, or a baseline: linear-contrastive, "
            "nice, nice++, atm-s, mcrl or ubp."
        ),
    ],
    data: Data,
    out: Out,
    images: Images = None,
    subjects: Subjects = None,
    protocol: Protocol = None,
    leave_out: LeaveOut = None,
    preset: Preset = None,
    config: Config = None,
    settings: Settings = None,
    name: Name = None,
    device: Device = "auto",
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Fit a method and add it to a study. The same command continues after an interruption."""
    from eegsight.cli.output import show_scores

    study = eegsight.run(
        method,
        data,
        out,
        images=images,
        subjects=subjects,
        protocol=protocol,
        leave_out=leave_out,
        preset=preset,
        config=config,
        settings=parse_settings(settings),
        name=name,
        device=device,
        jobs=jobs,
        scheduler=scheduler,
        overwrite=overwrite,
    )
    show_scores(eegsight.score(study), as_json, means_only=True)


@commands.command()
def sweep(
    kind: Annotated[
        str,
        Argument(
            metavar="NAME",
            help="modules, transfer, decoder, text-alpha, backbone, captions, windows, regions, "
            "bands or adaptation.",
        ),
    ],
    data: Data,
    out: Out,
    method: Annotated[
        str,
        Option(
            help="Run first if the study lacks it. linear is quick for windows, regions, bands."
        ),
    ] = "mindalign",
    values: Annotated[str | None, Option(help="In place of the sweep's own: 0.1,0.2.")] = None,
    images: Images = None,
    subjects: Subjects = None,
    protocol: Protocol = None,
    leave_out: LeaveOut = None,
    preset: Preset = None,
    config: Config = None,
    settings: Settings = None,
    name: Name = None,
    device: Device = "auto",
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Add an ablation or an analysis of time, place or frequency to a method of a study."""
    from eegsight.cli.output import show_scores
    from eegsight.methods.sweeps import GROUPS

    study = eegsight.sweep(
        kind,
        data,
        out,
        method=method,
        values=[value.strip() for value in (values or "").split(",") if value.strip()],
        images=images,
        subjects=subjects,
        protocol=protocol,
        leave_out=leave_out,
        preset=preset,
        config=config,
        settings=parse_settings(settings),
        name=name,
        device=device,
        jobs=jobs,
        scheduler=scheduler,
        overwrite=overwrite,
    )
    kinds = GROUPS.get(kind, (kind,))
    rows = [row for row in eegsight.score_sweeps(study) if row["sweep"] in kinds]
    show_scores(rows, as_json, means_only=True)


@commands.command()
def caption(
    images: Annotated[Path, Option(metavar="DIR", help="With training_images/ and test_images/.")],
    out: Annotated[Path, Option(metavar="FILE.json", help="For --set captions=FILE.json.")],
    model: Annotated[str | None, Option(help="A hub id or folder. Qwen2-VL-7B by default.")] = None,
    batch_size: int = 4,
    device: Device = "auto",
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the file.")] = False,
) -> None:
    """Caption every picture with an image-text-to-text model. It resumes when repeated."""
    captions = eegsight.caption(
        images, out, model=model, batch_size=batch_size, device=device, overwrite=overwrite
    )
    print(f"Wrote {len(captions):,} captions to {out}")


@commands.command()
def score(
    study: Path,
    everything: Annotated[
        bool,
        Option("--all", help="Add controls, ranks, captions, smaller galleries, fewer trials."),
    ] = False,
    as_json: Json = False,
) -> None:
    """Print a study's scores."""
    from eegsight.cli.output import show_scores

    show_scores(eegsight.score(study, everything=everything), as_json)
