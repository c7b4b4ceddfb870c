import os

import numpy as np
import open_clip
import pytest
import torch
import transformers
from PIL import Image
from safetensors.torch import save_file
from scipy.spatial.distance import correlation
from torchvision import models, transforms

from eegsight.cache import Cache
from eegsight.data.pictures import PictureSet
from eegsight.errors import EEGSightError
from eegsight.image_metrics import networks
from eegsight.image_metrics.catalogue import METRICS
from eegsight.image_metrics.scorer import Scorer

IMAGENET = transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
OPENAI = transforms.Normalize(open_clip.OPENAI_DATASET_MEAN, open_clip.OPENAI_DATASET_STD)
SMALL_VIT = {"width": 32, "layers": 2, "heads": 2, "patch_size": 14, "output_dim": 24}
pytestmark = pytest.mark.usefixtures("no_downloads")


def prepared(pictures, side, protocol="mindeye", normalise=IMAGENET):
    if protocol == "mindeye":
        bicubic = transforms.Resize((256, 256), transforms.InterpolationMode.BICUBIC)
        steps = [bicubic, transforms.ToTensor(), transforms.Resize(side), normalise]
    else:
        steps = [transforms.Resize((side, side)), transforms.ToTensor(), normalise]
    prepare = transforms.Compose(steps)
    return torch.stack([prepare(Image.open(pictures.folder / name)) for name in pictures.ids])


@torch.no_grad()
def layer_output(model, layer, batch):
    seen = []
    with model.get_submodule(layer).register_forward_hook(lambda *call: seen.append(call[-1])):
        model.eval()(batch)
    return seen[0].flatten(1).numpy()


def assert_features(scorer, metric, expected):
    """Four pictures rank too coarsely to show a wrong layer or size; their features show it."""
    assert metric in scorer.available()
    batches = scorer._networks[METRICS[metric].network].features(scorer.originals)
    ours = np.concatenate([features[metric] for _, features in batches])
    assert np.abs(expected[0] - expected[1]).max() > 0.01 * np.abs(expected).max()
    np.testing.assert_allclose(ours, expected, atol=1e-4 * np.abs(expected).max())


def calibrated(model, batch):
    """Random deep networks give every picture the same features until batch norm has adapted."""
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1
    with torch.no_grad():
        model.train()(batch)
    return model


def missing_of(scorer):
    scorer.available()
    return scorer.missing


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="module")
def alexnet(tmp_path_factory):
    torch.manual_seed(0)
    model, path = models.alexnet(), tmp_path_factory.mktemp("alexnet") / "weights.pth"
    model.classifier = torch.nn.Linear(9216, 2)
    torch.save(model.state_dict(), path)
    return model, str(path)


@pytest.fixture
def two(sets):
    return PictureSet(sets[0].folder, sets[0].ids[:2])


@pytest.mark.parametrize(("protocol", "side"), [("mindeye", 256), ("perceptogram", 224)])
def test_alexnet_and_two_way_identification(sets, alexnet, monkeypatch, protocol, side):
    monkeypatch.setattr(networks.Network, "batch_size", 3)
    (originals, *arms), (model, path) = sets, alexnet
    layers = {"alexnet2": "features.4", "alexnet5": "features.11"}
    scorer = Scorer(originals, layers, protocol, "cpu", {"alexnet2": path})
    scores = scorer.score(arms)
    for metric, layer in layers.items():
        truth, *others = (layer_output(model, layer, prepared(s, side, protocol)) for s in sets)
        assert_features(scorer, metric, truth)
        for features, values in zip(others, scores, strict=True):
            r = np.corrcoef(truth, features)[:4, 4:]
            np.testing.assert_array_equal(values[metric], (r < r.diagonal()).sum(axis=0) / 3)
        assert scores[0][metric].mean() > scores[1][metric].mean()


def test_inception(two, tmp_path):
    model = models.inception_v3(transform_input=True, init_weights=False)
    batch = prepared(two, 342)
    torch.save(calibrated(model, batch).state_dict(), tmp_path / "weights.pth")
    scorer = Scorer(two, ["inception"], device="cpu", weights={"inception": str(tmp_path)})
    assert_features(scorer, "inception", layer_output(model, "avgpool", batch))


@pytest.mark.parametrize(("metric", "side"), [("effnet", 255), ("swav", 224)])
def test_distances(sets, two, tmp_path, metric, side):
    others = PictureSet(sets[1].folder, sets[1].ids[:2])
    model = models.efficientnet_b1() if metric == "effnet" else models.resnet50()
    state = calibrated(model, prepared(two, side)).state_dict()
    if metric == "swav":  # As its authors saved it.
        state = {f"module.{k.replace('fc.', 'prototypes.')}": v for k, v in state.items()}
    torch.save(state, path := tmp_path / "weights.pth.tar")
    (scores,) = Scorer(two, [metric], device="cpu", weights={metric: str(path)}).score([others])
    truth, features = (layer_output(model, "avgpool", prepared(s, side)) for s in (two, others))
    expected = [correlation(*pair) for pair in zip(truth, features, strict=True)]
    assert min(expected) > 0.01
    np.testing.assert_allclose(scores[metric], expected, atol=1e-4)


@pytest.mark.parametrize("library", ["open_clip", "transformers"])
def test_clip_in_either_format(two, tmp_path, monkeypatch, library):
    monkeypatch.setattr(networks, "VIT_L_14", SMALL_VIT)
    batch = prepared(two, 224, normalise=OPENAI)
    if library == "open_clip":
        vision = {"width": 32, "layers": 2, "head_width": 16, "patch_size": 14}
        text = {"width": 8, "layers": 1, "heads": 1, "vocab_size": 8}
        model = open_clip.CLIP(24, vision, text, quick_gelu=True)
        save_file(model.state_dict(), tmp_path / "open_clip_model.safetensors")
        (tmp_path / "model.safetensors").touch()  # The hub's folder holds timm's format too.
        expected = model.eval().encode_image(batch)
    else:
        sizes = {"hidden_size": 32, "intermediate_size": 128, "num_attention_heads": 2}
        sizes |= {"num_hidden_layers": 2}
        config = transformers.CLIPConfig(
            text_config=sizes, vision_config=sizes | {"patch_size": 14}, projection_dim=24
        )
        model = transformers.CLIPModel(config)
        model.save_pretrained(tmp_path)
        expected = model.eval().get_image_features(batch).pooler_output
    scorer = Scorer(two, ["clip"], device="cpu", weights={"clip": str(tmp_path)})
    assert_features(scorer, "clip", expected.detach().numpy())


def test_the_clip_architecture_is_openais():
    config = open_clip.get_model_config("ViT-L-14-quickgelu")
    vision = open_clip.CLIPVisionCfg(**config["vision_cfg"])
    assert {
        "width": vision.width,
        "layers": vision.layers,
        "heads": vision.width // vision.head_width,
        "patch_size": vision.patch_size,
        "output_dim": config["embed_dim"],
    } == networks.VIT_L_14


def test_the_originals_features_are_computed_once_per_setting(sets, alexnet, tmp_path, monkeypatch):
    monkeypatch.setenv("EEGSIGHT_CACHE", str(tmp_path))
    seen, features = [], networks.Network.features
    monkeypatch.setattr(
        networks.Network, "features", lambda self, s: seen.append(s) or features(self, s)
    )

    def computes(originals=sets[0], protocol="mindeye", path=alexnet[1]):
        seen.clear()
        Scorer(originals, ["alexnet5"], protocol, "cpu", {"alexnet5": path}).score([sets[2]] * 2)
        return seen.count(originals)

    other = {name: -tensor for name, tensor in alexnet[0].state_dict().items()}
    torch.save(other, tmp_path / "weights.pth")
    assert [computes(), computes()] == [1, 0]
    assert computes(protocol="perceptogram") == 1
    assert computes(path=str(tmp_path / "weights.pth")) == 1
    assert computes(originals=PictureSet(sets[0].folder, sets[0].ids[::-1])) == 1


def test_unreachable_weights_are_tried_once_and_reported(sets, no_downloads):
    scorer = Scorer(sets[0], device="cpu")
    for _ in range(2):
        assert list(scorer.score([sets[1]])[0]) == ["pixcorr", "ssim"]
    assert list(scorer.missing) == list(METRICS)[2:]
    assert len(no_downloads) == 5
    assert "(no connection). Download https://dl.fbaipublicfiles.com" in scorer.missing["swav"]


def test_other_weights_never_pass_under_a_metrics_name(sets, alexnet, tmp_path):
    state = models.resnet18().state_dict()
    torch.save(state, supervised := tmp_path / "supervised.pth")
    state = alexnet[0].state_dict() | {"features.12.weight": torch.ones(1)}
    torch.save(state, deeper := tmp_path / "deeper.pth")
    weights = {"effnet": alexnet[1], "swav": str(supervised), "alexnet2": str(deeper)}
    missing = missing_of(Scorer(sets[0], weights, device="cpu", weights=weights))
    assert "do not fit the effnet network" in missing["effnet"]
    assert "do not fit the alexnet network" in missing["alexnet2"]
    assert "SwAV has no classifier" in missing["swav"]


def test_a_checkpoint_cannot_run_code(sets, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"weight": MakesAFolder()}, path := tmp_path / "weights.pth")
    missing = missing_of(Scorer(sets[0], ["swav"], device="cpu", weights={"swav": str(path)}))
    assert "more than tensors" in missing["swav"]
    assert not (tmp_path / "ran").exists()


def test_non_finite_features_are_an_error_and_are_not_cached(sets, alexnet, tmp_path, monkeypatch):
    monkeypatch.setenv("EEGSIGHT_CACHE", str(tmp_path))
    state = {name: tensor * np.nan for name, tensor in alexnet[0].state_dict().items()}
    torch.save(state, path := tmp_path / "weights.pth")
    scorer = Scorer(sets[0], ["alexnet2"], device="cpu", weights={"alexnet2": str(path)})
    with pytest.raises(EEGSightError, match="non-finite features"):
        scorer.score([sets[1]])
    assert not Cache("image-features").folder.exists()


def test_one_picture_has_no_two_way_score(sets):
    one = PictureSet(sets[0].folder, sets[0].ids[:1])
    assert "two pictures or more" in missing_of(Scorer(one, ["clip"], device="cpu"))["clip"]
