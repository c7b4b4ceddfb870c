"""Any of the eight metrics, for sets of reconstructions of the same originals."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from eegsight.data.pictures import PictureSet
from eegsight.devices import resolve_device
from eegsight.errors import EEGSightError, check_choice, require_training_extra
from eegsight.image_metrics.catalogue import METRICS, PROTOCOLS
from eegsight.image_metrics.features import score_features
from eegsight.image_metrics.pixels import score_pixels

if TYPE_CHECKING:
    from eegsight.image_metrics.networks import Network


class Scorer:
    """Scores reconstructions of `originals` by `metrics`, or by all eight.

    `weights` gives a local file or folder in place of a metric's checkpoint. A network loads when
    it is first needed. If it cannot, `missing` has the reason for its metrics from then on.
    """

    def __init__(
        self,
        originals: PictureSet,
        metrics: Sequence[str] | None = None,
        protocol: str = "mindeye",
        device: str = "auto",
        weights: Mapping[str, str] | None = None,
    ) -> None:
        self.originals, self.protocol, self.device = originals, protocol.lower(), device
        check_choice("protocol", self.protocol, PROTOCOLS)
        wanted = METRICS if metrics is None else [metric.lower() for metric in metrics]
        for metric in wanted:
            check_choice("image metric", metric, METRICS)
        self.metrics = [metric for metric in METRICS if metric in wanted]
        self.missing: dict[str, str] = {}
        if device != "auto":
            resolve_device(device)  # A wrong one is a mistake, not a reason for a missing metric.
        self._weights = _weights_by_network(weights or {})
        self._networks: dict[str | None, Network] = {}

    def available(self, metrics: Iterable[str] | None = None) -> list[str]:
        """Those of these metrics, or of all chosen ones, that can be computed."""
        metrics = list(self.metrics if metrics is None else metrics)
        for metric in metrics:
            name = METRICS[metric].network
            if name and name not in self._networks and metric not in self.missing:
                try:
                    self._networks[name] = self._load(name, METRICS[metric].kind)
                except EEGSightError as error:
                    alike = (other for other in self.metrics if METRICS[other].network == name)
                    self.missing |= dict.fromkeys(alike, str(error))
        return [metric for metric in metrics if metric not in self.missing]

    def score(
        self, sets: Sequence[PictureSet], metrics: Iterable[str] | None = None
    ) -> list[dict[str, np.ndarray]]:
        """For each set, the values (pictures,) of each available metric.

        Row i of a set is the reconstruction of original i, as `pair_pictures` arranges them.
        """
        for pictures in sets:
            if len(pictures) != len(self.originals):
                raise EEGSightError(
                    f"{pictures.folder} gives {len(pictures)} reconstructions for "
                    f"{len(self.originals)} originals. Give one for each."
                )
        metrics = self.available(metrics)
        parts = {
            name: score_features(self.originals, sets, self._networks[name])
            if name
            else score_pixels(self.originals, sets, PROTOCOLS[self.protocol])
            for name in dict.fromkeys(METRICS[metric].network for metric in metrics)
        }
        return [
            {metric: parts[METRICS[metric].network][index][metric] for metric in metrics}
            for index in range(len(sets))
        ]

    def _load(self, name: str, kind: str) -> "Network":
        if kind == "two-way" and len(self.originals) < 2:
            raise EEGSightError("Two-way identification needs two pictures or more.")
        require_training_extra("This metric")
        from eegsight.image_metrics.networks import Network

        return Network(name, self.protocol, resolve_device(self.device), self._weights.get(name))


def _weights_by_network(weights: Mapping[str, str]) -> dict[str, str]:
    networks = {name: metric.network for name, metric in METRICS.items() if metric.network}
    networks["alexnet"] = "alexnet"
    chosen: dict[str, str] = {}
    for metric, path in weights.items():
        check_choice("metric with weights named", metric, networks)
        if chosen.setdefault(networks[metric], str(path)) != str(path):
            raise EEGSightError(
                f"{metric} shares the {networks[metric]} network with another metric, which was "
                "given other weights. Give them for one of the two only."
            )
    return chosen
