import json
import shutil

import numpy as np
import pytest
import torch
from PIL import Image
from typer.testing import CliRunner

import eegsight
from eegsight import EEGSightError
from eegsight.analysis.scores import Scoring
from eegsight.cli.main import app
from eegsight.decode.rescaling import rescaler
from eegsight.decode.stored import decode_entry, stored_decodes
from eegsight.decode.unclip import UnCLIPDecoder
from eegsight.decode.vae import VAEDecoder
from eegsight.figures.reconstructions import UNCLIP, rival_methods
from eegsight.figures.score_tables import arm_standings, method_standings
from eegsight.pipeline.generating import _png_names
from eegsight.pipeline.importing import import_reconstructions
from eegsight.reporting.methods_text import methods_paragraph
from eegsight.study import perceptogram
from eegsight.study.change import changing
from tests.helpers import mean_score

ONE = {"arms": "full", "subjects": 1, "decoders": "unclip"}


def image_rows(study):
    return [row for row in eegsight.score(study) if row["decoder"]]


@pytest.fixture
def generated(monkeypatch):
    """The latents of each batch that Stable UnCLIP was given."""
    batches, make = [], UnCLIPDecoder._generate
    monkeypatch.setattr(
        UnCLIPDecoder, "_generate", lambda self, *a: batches.append(a) or make(self, *a)
    )
    return batches


def test_pngs_are_the_decoders_and_scores_are_the_pngs(
    generate, generated, paper_study, unclip_folder, tmp_path
):
    study = generate(
        arms="anchor,full",
        subjects="2",
        out=tmp_path / "png",
        batch_size=4,
        gamma=50,
        controls=False,
    )
    result = study.result("tdenet", 2)
    clip, vae = (rescaler(result, "full", s)(result.latents("full", s)) for s in ("clip", "vae"))
    vae = vae.reshape(-1, 4, 8, 8)
    np.testing.assert_array_equal(generated[-1][0], clip[4:])
    np.testing.assert_array_equal(generated[-1][1], vae[4:])
    expected = list(UnCLIPDecoder(str(unclip_folder), "cpu", steps=2, gamma=50)(clip, vae))
    assert np.ptp(np.array(expected, float), axis=0).max() > 20
    for name, picture in zip(study.test.ids, expected, strict=True):
        saved = Image.open(tmp_path / "png/tdenet/unclip/full/sub-02" / name)
        np.testing.assert_allclose(np.asarray(saved, float), np.asarray(picture, float), atol=1)

    rows = image_rows(study)
    assert {row["subject"] for row in rows} == {"sub-02"}
    assert not any(row["from_copies"] or row["batch_rescaled"] for row in rows)
    for decoder in ("unclip", "vae"):
        folder = tmp_path / f"png/tdenet/{decoder}/anchor/sub-02"
        found = eegsight.compare_images(folder, paper_study / "data", metrics="pixcorr,ssim")
        for metric, value in found.values.items():
            assert mean_score(rows, decoder=decoder, arm="anchor", metric=metric) == value
    assert str(tmp_path.parent) not in (study.path / "manifest.json").read_text()
    assert "(2 steps, guidance 7.5, seed 0)" in methods_paragraph(result)


def test_lack_of_memory_loses_no_picture(generate, generated, monkeypatch, unclip_folder):
    from diffusers import UNet2DConditionModel as UNet

    def fail_in_the_second_batch(self, *arguments, forward=UNet.forward, **options):
        if len(generated) == 2:
            raise torch.OutOfMemoryError
        return forward(self, *arguments, **options)

    monkeypatch.setattr(UNet, "forward", fail_in_the_second_batch)
    with pytest.raises(EEGSightError, match="lower --batch-size from 4"):
        generate(**ONE, batch_size=4)
    assert len(image_rows(generate(**ONE))) == 2
    generate(**ONE)
    assert [len(clip) for clip, *_ in generated] == [4, 2, 1, 1, *[1] * 6]  # Then the ceiling.


def test_equal_arms_are_decoded_once(generate, monkeypatch):
    calls, decode = [], VAEDecoder.__call__
    monkeypatch.setattr(VAEDecoder, "__call__", lambda s, x: calls.append(x) or decode(s, x))
    rows = image_rows(generate(subjects=1, decoders="vae", overwrite=True))
    values = [row["value"] for row in rows if row["metric"] == "ssim"]
    assert (len(calls), len(values), len(set(values))) == (3 + 1, 5, 3)  # With the ceiling.


def test_copies_are_scored_only_for_want_of_better_and_say_so(generate, tmp_path):
    exact = image_rows(generate(**ONE, metrics="ssim"))
    shutil.rmtree(tmp_path / "cache")
    study = generate(**ONE, images=None)
    assert {r["metric"]: r["from_copies"] for r in image_rows(study)} == {
        "pixcorr": True,
        "ssim": False,
    }
    assert "compressed copies" in arm_standings(study, "tdenet", Scoring("unclip", "mindeye")).about
    pixcorr, ssim = image_rows(generate(**ONE, overwrite=True))
    assert not pixcorr["from_copies"] and [ssim] == exact


def test_other_settings_replace_nothing_unasked_and_a_new_alpha_outdates(generate, paper):
    before = image_rows(generate(**ONE))
    with pytest.raises(EEGSightError, match=r"other settings \(seed 0\).*--overwrite"):
        generate(**ONE, seed=1)
    assert image_rows(paper) == before != image_rows(generate(**ONE, seed=1, overwrite=True))
    with changing(paper) as manifest:
        manifest.methods["tdenet"].fusion["clip"].alpha = 0.6
    assert image_rows(paper) == []
    assert stored_decodes(eegsight.open_study(paper).result("tdenet", 1), "full", "unclip") is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"arms": "whole"}, "no arm 'whole'. Choose from: baseline"),
        ({"subjects": 3}, "named 'sub-03'"),
        ({"decoders": "sdxl"}, "Choose from: unclip, vae"),
        ({"metrics": "psnr"}, "no image metric"),
        ({"model": None}, "local folder named .*--model"),
        ({"model": "/no/such/folder"}, "folder /no/such/folder is missing"),
    ],
)
def test_mistakes_change_nothing(generate, paper, options, message):
    before = (paper / "manifest.json").read_bytes()
    with pytest.raises(EEGSightError, match=message):
        generate(**options)
    assert (paper / "manifest.json").read_bytes() == before


def test_other_spaces_models_and_pictures_are_refused(generate, study_copy, tiny, small):
    with pytest.raises(EEGSightError, match=r"No decoder takes .* --preset paper"):
        eegsight.generate(study_copy, decoders="unclip")
    with pytest.raises(EEGSightError, match="does not hold the weights"):
        generate(model=tiny["clip_model"])
    with pytest.raises(EEGSightError, match="differ in content"):
        generate(images=small)


def test_picture_ids_never_merge_or_leave_the_folder():
    assert _png_names(["a/x.jpg", "b/x.jpg"]) == ["a/x.png", "b/x.png"]
    for ids in (["x.jpg", "X.png"], ["../x.jpg", "y.jpg"], ["/x.jpg", "y.jpg"]):
        assert _png_names(ids) == ["0.png", "1.png"]


@pytest.fixture
def saved(paper, tmp_path, monkeypatch):
    """Perceptogram's files, holding the latents that the study's anchor hands to a decoder."""
    monkeypatch.setattr(perceptogram, "SHAPES", {"clip": (32,), "vae": (4, 8, 8)})
    cache = tmp_path / "Perceptogram/cache"
    for result in eegsight.open_study(paper).results("tdenet"):
        for space in ("clip", "vae"):
            predicted = rescaler(result, "anchor", space)(result.latents("anchor", space))
            own = f"thingseeg2_preproc/predicted_embeddings/{result.subject}"
            for name, array in {
                f"thingseeg2_extracted_embeddings/test_{space}": result.targets(space).test,
                f"{own}/regress_{space}": predicted,
            }.items():
                (cache / name).parent.mkdir(parents=True, exist_ok=True)
                np.save(cache / name, array.astype(np.float64))
    return cache


def test_three_methods_in_one_table(generate, saved, paper, paper_study, tmp_path):
    images = paper_study / "data"
    perceptogram.import_perceptogram(saved.parent, images, paper)
    generate(arms="anchor,full,imported", decoders="unclip", gamma=50, out=tmp_path / "png")
    pictures = tmp_path / "png/tdenet/unclip/full/sub-01"
    study = import_reconstructions(pictures, images, paper, name="theirs", metrics="ssim")

    rows = [row for row in image_rows(study) if row["metric"] == "ssim"]
    assert mean_score(rows, method="perceptogram", batch_rescaled=True) == mean_score(
        rows, arm="anchor"
    )
    assert mean_score(rows, decoder="imported") == mean_score(rows, arm="full", subject="sub-01")
    standings = method_standings(study, "tdenet", Scoring("unclip", "mindeye"))
    assert [row[:2] for row in standings.summary().rows[:-1]] == [
        ["tdenet", 2],
        ["perceptogram", 2],
        ["theirs (imported pictures)", 1],
    ]
    assert standings.differences().rows[-1][1:] == ["–", "same"]
    assert "perceptogram: rescaled over the test set" in standings.about
    assert len(rival_methods(study.result("tdenet", 1), UNCLIP)) == 3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda a: np.zeros((6, 257, 3)), "6 rows of 771 values"),
        (lambda a: a[:5], "5 rows"),
        (lambda a: a / np.linalg.norm(a, axis=1, keepdims=True), "unit length"),
    ],
)
def test_perceptogram_latents_of_another_space_write_nothing(
    saved, paper_study, tmp_path, change, message
):
    file = max(saved.rglob("regress_clip.npy"))
    np.save(file, change(np.load(file)))
    with pytest.raises(EEGSightError, match=message):
        perceptogram.import_perceptogram(saved, paper_study / "data", tmp_path / "new")
    assert not (tmp_path / "new").exists()


def test_the_commands(paper, paper_study, unclip_folder, tmp_path):
    def printed(*arguments):
        done = CliRunner().invoke(
            app, [*map(str, arguments), "--metrics", "SSIM"], catch_exceptions=False
        )
        return done.stdout

    images, folder = paper_study / "data", tmp_path / "png/tdenet/vae/full/sub-01"
    shared = ("--decoders", "vae", "--images", images, "--out", tmp_path / "png")
    assert "VAE decode, MindEye protocol" in printed(
        "generate", paper, "--model", unclip_folder, *shared
    )
    found = json.loads(printed("compare-images", folder, images, "--json"))
    assert found == {"ssim": mean_score(image_rows(paper), arm="full", subject="sub-01")}
    options = ("--reconstructions", folder, "--images", images, "--out", tmp_path / "new", "--json")
    assert [row["value"] for row in json.loads(printed("import", *options))] == [found["ssim"]]
    assert decode_entry(
        eegsight.open_study(tmp_path / "new").result("imported", 1), "imported", "imported"
    )


def test_the_floor_and_the_ceiling_equal_compare_images(study_copy, planted, tiny, tmp_path):
    options = {"model": tiny["vae_model"], "metrics": "pixcorr", "subjects": 1, "arms": "full"}
    study = eegsight.generate(study_copy, out=tmp_path / "out", **options)
    rows = [row for row in eegsight.score(study, everything=True) if row["metric"] == "pixcorr"]
    found = {row["control"]: row["value"] for row in rows if row["arm"] == "full"}

    made = sorted((tmp_path / "out").glob("tdenet/vae/full/sub-01/*/*.png"))
    targets = study.result("tdenet", 1).targets("vae")
    best = VAEDecoder(targets.space.with_model(tiny["vae_model"]), "cpu")(
        targets.test.reshape(-1, *targets.shape)
    )
    for control, pictures in (("floor", map(Image.open, made[15:] + made[:15])), ("ceiling", best)):
        (tmp_path / control).mkdir()
        for row, picture in enumerate(pictures):
            picture.save(tmp_path / control / f"{row}.png")
        expected = eegsight.compare_images(
            tmp_path / control, planted / "test_images", metrics=["pixcorr"]
        )
        assert found[control] == pytest.approx(expected.values["pixcorr"], abs=1e-5)
    assert found["floor"] != found[None]
