"""MindAlign's baselines, as settings of its recipe. `docs/retrieval.md` lists where they differ."""

from eegsight.methods.contrastive import recipe

_NO_PRETRAINING = {"transfer": "none"}
_CONVOLUTIONS = dict.fromkeys(
    ("subject_layer", "graph", "transformer", "gate", "positions", "norm"), False
)
_PICTURES_ALONE = {"text_alpha": 0, "image_head": "none"}
_NICE_SCHEDULE = {"epochs": 200, "weight_decay": 0, "patience": None}
_ADAMW = {"beta1": 0.9, "patience": None}

_ATM_ENCODER = _CONVOLUTIONS | {
    "transformer": True,
    "feed_forward": 256,
    "transformer_residual": False,
    "participant_token": True,
}
# Their logit scale starts at log(1 / 0.07) and is never exponentiated; the EEG's length makes up.
_ATM_OBJECTIVE = {
    "image_head": "none",
    "text_alpha": 0.01,
    "text_pairs_with": "eeg",
    "temperature": 1 / 2.659,
    "unit_eeg": False,
}
_ATM_SCHEDULE = _ADAMW | {"epochs": 40, "learning_rate": 3e-4, "single_trials": True}

LINEAR = recipe(
    "Linear",
    encoder=_CONVOLUTIONS | {"patches": False, "head": False},
    objective=_PICTURES_ALONE,
    pretraining=_NO_PRETRAINING,
)
NICE = recipe(
    "NICE",
    encoder=_CONVOLUTIONS,
    objective=_PICTURES_ALONE | {"learn_temperature": False},
    pretraining=_NO_PRETRAINING,
    alignment=_NICE_SCHEDULE,
)
NICE_PLUS_PLUS = recipe(
    "NICE++",
    encoder=_CONVOLUTIONS,
    objective={"text_alpha": 0.5, "image_head": "text-only", "learn_temperature": False},
    pretraining=_NO_PRETRAINING,
    alignment=_NICE_SCHEDULE,
)
ATM_S = recipe(
    "ATM-S",
    encoder=_ATM_ENCODER,
    objective=_ATM_OBJECTIVE,
    pretraining=_NO_PRETRAINING,
    alignment=_ATM_SCHEDULE | {"batch_size": 64},
)
MCRL = recipe(
    "MCRL",
    encoder=_ATM_ENCODER | {"subject_layer": True, "spectral_attention": True, "norm": True},
    objective=_ATM_OBJECTIVE,
    pretraining=_NO_PRETRAINING,
    alignment=_ATM_SCHEDULE | {"batch_size": 256, "noise": 0.01},
)
UBP = recipe(
    "UBP",
    channels="auto",
    encoder=_CONVOLUTIONS | {"patches": False, "head_dropout": 0.3},
    objective=_PICTURES_ALONE | {"temperature": 1 / 2.727, "unit_eeg": False, "blur_prior": True},
    pretraining=_NO_PRETRAINING,
    alignment=_ADAMW
    | {"epochs": 50, "batch_size": 1024, "learning_rate": 1e-4, "weight_decay": 1e-4},
)
