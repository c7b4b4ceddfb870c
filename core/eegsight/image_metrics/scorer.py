"""Any of the eight metrics, for sets of reconstructions of the same originals."""

from collections.abc import Mapping, Sequence
from functools import cached_property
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

    `weights` gives a local file or folder in place of a metric's checkpoint. Networks load once,
    on first use; one that cannot be loaded is not tried again.
    """

    def __init__(
        self,
        originals: PictureSet,
        metrics: Sequence[str] | None = None,
        protocol: str = "mindeye",
        device: str = "auto",
        weights: Mapping[str, str] | None = None,
    ) -> None:
        check_choice("protocol", protocol, PROTOCOLS)
        for metric in metrics or ():
            check_choice("image metric", metric, METRICS)
        if not len(originals):
            raise EEGSightError("There are no originals to compare with. Give at least one.")
        self.originals, self.protocol, self.device = originals, protocol, device
        self.metrics = [metric for metric in METRICS if metrics is None or metric in metrics]
        self._weights = _weights_by_network(weights or {})

    @property
    def missing(self) -> dict[str, str]:
        """The reason for each metric that cannot be computed."""
        outcomes = {metric: self._networks.get(METRICS[metric].network) for metric in self.metrics}
        return {metric: why for metric, why in outcomes.items() if isinstance(why, str)}

    def score(self, sets: Sequence[PictureSet]) -> list[dict[str, np.ndarray]]:
        """For each set, the values (pictures,) of each metric that is not `missing`.

        Row i of a set is the reconstruction of original i, as `pair_pictures` arranges them.
        """
        for pictures in sets:
            if len(pictures) != len(self.originals):
                raise EEGSightError(
                    f"{pictures.folder} gives {len(pictures)} reconstructions for "
                    f"{len(self.originals)} originals. Give one for each."
                )
        if not sets:
            return []
        available = [metric for metric in self.metrics if metric not in self.missing]
        parts = []
        if any(METRICS[metric].kind == "pixels" for metric in available):
            parts.append(score_pixels(self.originals, sets, PROTOCOLS[self.protocol]))
        for network in self._networks.values():
            if not isinstance(network, str):
                parts.append(score_features(self.originals, sets, network))
        return [
            {name: part[index][name] for name in available for part in parts if name in part[index]}
            for index in range(len(sets))
        ]

    @cached_property
    def _networks(self) -> "dict[str | None, Network | str]":
        """Each network that is needed, or the reason why it cannot serve."""
        needed = {name: METRICS[m] for m in self.metrics if (name := METRICS[m].network)}
        if not needed:
            return {}
        try:
            require_training_extra("This metric")
        except EEGSightError as error:
            return dict.fromkeys(needed, str(error))
        from eegsight.image_metrics.networks import Network

        device = resolve_device(self.device)
        networks: dict[str | None, Network | str] = {}
        for name, metric in needed.items():
            if metric.kind == "two-way" and len(self.originals) < 2:
                networks[name] = "Two-way identification needs two pictures or more."
                continue
            try:
                networks[name] = Network(name, self.protocol, device, self._weights.get(name))
            except EEGSightError as error:
                networks[name] = str(error)
        return networks


def _weights_by_network(weights: Mapping[str, str]) -> dict[str, str]:
    networks = {name: metric.network for name, metric in METRICS.items() if metric.network}
    chosen: dict[str, str] = {}
    for metric, path in weights.items():
        check_choice("metric with weights named", metric, networks)
        if chosen.setdefault(networks[metric], str(path)) != str(path):
            raise EEGSightError(
                f"{metric} shares the {networks[metric]} network with another metric, which was "
                "given other weights. Give them for one of the two only."
            )
    return chosen
