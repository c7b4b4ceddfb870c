import json
import shutil

import numpy as np
import open_clip
import pytest
import torch
import transformers
from PIL import Image
from scipy.ndimage import gaussian_filter

import eegsight
from eegsight import EEGSightError
from eegsight.data.stimuli import open_stimuli
from eegsight.targets import captioning
from eegsight.targets.blur import blurred
from eegsight.targets.captions import choose_captions
from eegsight.targets.extraction import Extractor
from eegsight.targets.spaces import CN_CLIP, Blur, backbone
from tests import helpers, tiny_models


@pytest.fixture
def stimuli(tmp_path):
    helpers.write_pictures(tmp_path / "data", 8, 2)
    return open_stimuli(tmp_path / "data")


def text_extractor(model):
    return Extractor(backbone("laptop", str(model)).for_captions())


def test_every_way_of_writing_captions_gives_the_same(stimuli, tmp_path):
    ids = [*stimuli.train.ids, *stimuli.test.ids]
    texts = [f'Caption {row}, with "quotes"; é' for row in range(10)]
    quoted = [text.replace('"', '""') for text in texts]
    names = [picture.split("/")[1] for picture in ids]
    files = {
        "list.json": json.dumps(texts),
        "rows.json": json.dumps({str(row): texts[row] for row in reversed(range(10))}),
        "splits.json": json.dumps({"test": texts[8:], "train": texts[:8]}),
        "paths.json": json.dumps(
            {f"C:\\data\\{i}".replace("/", "\\"): t for i, t in zip(ids, texts, strict=True)}
        ),
        "records.json": json.dumps(
            [{"Image": n, "Text": t} for n, t in zip(names, texts, strict=True)][::-1]
        ),
        "clean.csv": "picture,caption\n"
        + "".join(f'{i},"{t}"\n' for i, t in zip(ids, quoted, strict=True)),
        "typed.csv": "\ufeffMy captions\n\nCaption;File Name\r\n"
        + "".join(f'"{t}"; {n.upper()}\r\n;\r\n' for n, t in zip(names, quoted, strict=True)),
        "stems.tsv": "image\ttext\n"
        + "".join(f'{n[:-4]}\t"{t}"\n' for n, t in zip(names, quoted, strict=True)),
    }
    for name, content in files.items():
        (tmp_path / name).write_text(content, "utf-8")
        captions = choose_captions(str(tmp_path / name), stimuli)
        assert (captions.source, captions.train, captions.test) == (name, texts[:8], texts[8:])


def test_captions_can_go_by_concept(stimuli, tmp_path):
    assert choose_captions(None, stimuli).test[1] == "a photo of a test thing 001"
    concepts = dict.fromkeys([*stimuli.train.concepts, *stimuli.test.concepts])
    (path := tmp_path / "c.csv").write_text(
        "concept,caption\n" + "".join(f"{c},The {c}\n" for c in concepts)
    )
    assert choose_captions(str(path), stimuli).train == [f"The {c}" for c in stimuli.train.concepts]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("c.json", json.dumps(["text"] * 9 + [" "]), "no caption for 00002_test_thing_001/"),
        ("c.json", json.dumps(["text"] * 9), "no caption for 00002_test_thing_001/"),
        ("c.json", json.dumps(["text"] * 11), "11 rows.* 10 pictures"),
        ("c.json", json.dumps({str(n): "text" for n in range(1, 11)}), "rows.* 10 pictures"),
        ("c.json", json.dumps([["a", "b"]] * 10), "not one piece of text"),
        ("c.json", json.dumps(["x" * 3000] * 10), "3,000 characters"),
        ("c.json", "[" * 100_000, "cannot be read"),
        ("c.json", '{"a": ', "cannot be read"),
        (
            "c.csv",
            "picture,caption\ntrain_thing_000_0.png,a\ntrain_thing_000_0.png,b",
            "2 captions",
        ),
        ("c.csv", "caption,mood\na,b", "picture or concept"),
    ],
    ids=range(10),
)
def test_a_bad_caption_file_is_explained(name, content, message, stimuli, tmp_path):
    (tmp_path / name).write_text(content)
    with pytest.raises(EEGSightError, match=message):
        choose_captions(str(tmp_path / name), stimuli)


def test_caption_latents_equal_open_clips(tiny):
    captions = ["a dog", "a very long caption " * 30, "a cat on a mat", "a dog"]
    name = f"local-dir:{tiny['clip_model']}"
    model, _ = open_clip.create_model_from_pretrained(name)
    expected = model.eval().encode_text(open_clip.get_tokenizer(name)(captions), True).detach()
    short = text_extractor(tiny["clip_model"]).of_captions(captions[2:])
    np.testing.assert_allclose(short, expected[2:], atol=1e-5)
    np.testing.assert_allclose(
        text_extractor(tiny["clip_model"]).of_captions(captions), expected, atol=1e-5
    )


def test_cn_clip_loads_from_its_authors_checkpoint(stimuli, tmp_path):
    visual, bert, projection = tiny_models.cn_clip(folder := tmp_path / "cn-clip")
    space = backbone("laptop", str(folder))
    assert (space.kind, backbone("paper", None).model) == ("cn_clip", CN_CLIP)
    picture = Image.open(stimuli.test.folder / stimuli.test.ids[0]).resize(
        (224, 224), Image.Resampling.BICUBIC
    )
    pixels = (
        np.asarray(picture) / 255 - open_clip.OPENAI_DATASET_MEAN
    ) / open_clip.OPENAI_DATASET_STD
    expected = visual(torch.tensor(pixels).float().permute(2, 0, 1)[None]).detach()
    np.testing.assert_allclose(Extractor(space)(stimuli.test)[:1], expected, atol=1e-4)

    latents = text_extractor(folder).of_captions(["A dog", "dog " * 80])
    for latent, tokens in zip(latents, ([2, 4, 5, 3], [2, *[5] * 50, 3]), strict=True):
        hidden = bert(torch.tensor([tokens])).last_hidden_state[0, 0]
        np.testing.assert_allclose(
            latent, torch.nn.functional.normalize(hidden @ projection, dim=0).detach(), atol=1e-4
        )


def test_a_blur_equals_scipys_and_the_fovea_is_half_sharp():
    pictures = torch.rand(1, 3, 224, 224, generator=torch.Generator().manual_seed(0))
    expected = gaussian_filter(pictures.numpy(), 8.0, mode="mirror", radius=25, axes=(2, 3))
    np.testing.assert_allclose(next(blurred(pictures, Blur(widths=(51,)))), expected, atol=1e-5)
    centre = next(blurred(pictures, Blur(widths=(51,), foveated=True)))[..., 112, 112]
    np.testing.assert_allclose(centre, (expected + pictures.numpy())[..., 112, 112] / 2, atol=1e-5)


@pytest.mark.parametrize("build", [tiny_models.llava, tiny_models.qwen2_vl])
def test_generated_captions_equal_the_models_own_and_are_cached(
    build, stimuli, tmp_path, monkeypatch
):
    build(folder := tmp_path / "model")
    monkeypatch.setattr(captioning, "MAX_TOKENS", 4)
    shutil.move(stimuli.train.folder / "00001_train_thing_000", stimuli.train.folder / "00001_dog")
    written = eegsight.caption(
        tmp_path / "data", out := tmp_path / "captions.json", model=str(folder), batch_size=3
    )

    processor = transformers.AutoProcessor.from_pretrained(folder)
    model = transformers.AutoModelForImageTextToText.from_pretrained(folder)
    picture = "training_images/00001_dog/train_thing_000_3.png"  # Padded within its batch.
    question = {"type": "text", "text": captioning.PROMPT.format(concept="dog")}
    turn = [{"role": "user", "content": [{"type": "image"}, question]}]
    prompt = processor.apply_chat_template(turn, add_generation_prompt=True)
    inputs = processor(
        text=prompt, images=Image.open(tmp_path / "data" / picture), return_tensors="pt"
    )
    tokens = model.generate(**inputs, max_new_tokens=4, repetition_penalty=1.2)[0, -4:]
    assert written[picture] == processor.decode(tokens, skip_special_tokens=True) != ""
    assert choose_captions(str(out), open_stimuli(tmp_path / "data")).train[3] == written[picture]

    monkeypatch.delattr(captioning, "_load")
    with pytest.raises(EEGSightError, match="--overwrite"):
        eegsight.caption(tmp_path / "data", out, model=str(folder))
    assert eegsight.caption(tmp_path / "data", out, model=str(folder), overwrite=True) == written


def test_numbers_that_could_be_rows_or_files_are_refused(stimuli, tmp_path):
    for row, picture in enumerate(stimuli.test.ids):
        (path := stimuli.test.folder / picture).rename(path.with_name(f"{row}.png"))
    numbered = open_stimuli(tmp_path / "data")
    (tmp_path / "c.json").write_text(json.dumps(list("abcdefghij")))
    assert choose_captions(str(tmp_path / "c.json"), numbered).test == ["i", "j"]
    (tmp_path / "c.csv").write_text("picture,caption\n" + "".join(f"{n},text\n" for n in range(10)))
    with pytest.raises(EEGSightError, match="rows or file names"):
        choose_captions(str(tmp_path / "c.csv"), numbered)
