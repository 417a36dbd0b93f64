"""Turning training patches by quarters, without corrupting covariates that are directions.

Turning a slope's aspect with its patch would teach the network that north-facing and south-facing
are alike. Leaving it would make it disagree with the turned relief. So in training the network
gets each direction twice: by the compass, and turned with the patch. On a map nothing is turned
and the two are equal, so their weights are added up afterwards.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ....core.arrays import Array
from ....core.band import Band
from ..features import Features
from .layers import Network
from .scaling import InputScale

_NORTHWARD = re.compile("north|cos")
_EASTWARD = re.compile("east|sin")


@dataclass(frozen=True)
class Turns:
    """`pairs` is (direction, 2): the columns of its north and east components."""

    count: int
    pairs: Array

    @classmethod
    def fit(cls, features: Features, bands: Sequence[Band], rotate: bool) -> "Turns":
        """Components pair up by name. One without a partner is only given by the compass."""
        norths: dict[object, int] = {}
        easts: dict[object, int] = {}
        for index, column in enumerate(features.columns if rotate else ()):
            band = bands[column.covariate]
            if column.kind in ("cosine", "sine"):
                (norths if column.kind == "cosine" else easts)[column.covariate] = index
            elif column.kind == "value" and band.direction:
                found, word = (
                    (norths, _NORTHWARD) if band.direction == "north" else (easts, _EASTWARD)
                )
                found[word.sub("", band.name.casefold())] = index
        pairs = [(index, easts[name]) for name, index in norths.items() if name in easts]
        return cls(4 if rotate else 1, np.array(pairs, np.int64).reshape(-1, 2))

    def adapt(self, scale: InputScale) -> InputScale:
        """Give each pair one scale about zero, so that turning only swaps and negates."""
        scale = InputScale(**{name: part.copy() for name, part in vars(scale).items()})
        for pair in self.pairs:
            length = max(np.abs([scale.low[pair], scale.high[pair]]).max(), 1.0)
            scale.low[pair], scale.high[pair] = -length, length
            scale.centre[pair], scale.factor[pair] = 0.0, np.sqrt(2) / length
        return scale

    def widen(self, network: Network) -> Network:
        """The network to train, which has a channel more for each turned component."""
        rows, columns, channels = network.shape
        return replace(network, shape=(rows, columns, channels + self.pairs.size))

    def views(self, network: Network) -> tuple[Array, Array]:
        """`Examples.sources` and `signs`: the widened network's input after each quarter turn."""
        channels = network.shape[2]
        places = np.arange(np.prod(network.shape), dtype=np.uint32).reshape(network.shape)
        pairs, pair_signs = self.pairs, np.ones(self.pairs.shape)
        sources, signs = [], []
        for turn in range(self.count):
            sources.append(
                np.rot90(places, turn)[..., np.append(np.arange(channels), pairs)].ravel()
            )
            signs.append(np.resize(np.append(np.ones(channels), pair_signs), len(sources[-1])))
            # Anticlockwise, east becomes north and north becomes west.
            pairs, pair_signs = pairs[:, ::-1], pair_signs[:, ::-1] * (1, -1)
        return np.array(sources), np.array(signs, np.float32)

    def fold(self, network: Network, trained: Array) -> Array:
        """The weights of `network` that predict as the widened network's do on unturned patches."""
        wide, channels = self.widen(network), network.shape[2]
        matrix = wide.unpack(trained)[0][0]
        taps = matrix.reshape(-1, wide.shape[2], matrix.shape[1])
        folded = taps[:, :channels].copy()
        folded[:, self.pairs.ravel()] += taps[:, channels:]
        return np.append(folded, trained[matrix.size :])
