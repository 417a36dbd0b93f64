"""Random splits that keep groups whole and spread the target evenly."""

import numpy as np

from ...core.arrays import Array
from ..learners.base import Target


def random_folds(target: Target, folds: int, seed: int) -> Array:
    """Each sample's fold, from 0. Only classes are stratified."""
    order, group_of = _ordered_groups(target, seed, stratify=bool(target.classes))
    fold_of = np.empty(len(order), np.int64)
    fold_of[order] = np.arange(len(order)) % folds
    return fold_of[group_of]


def holdout(target: Target, share: float, seed: int) -> Array:
    """True for about `share` of the samples, drawn evenly along the sorted target."""
    order, group_of = _ordered_groups(target, seed, stratify=True)
    count = int(np.clip(round(share * len(order)), 1, max(1, len(order) - 1)))
    edges = np.arange(count + 1) * len(order) // count
    held = np.zeros(len(order), bool)
    held[order[np.random.default_rng(seed).integers(edges[:-1], edges[1:])]] = True
    return held[group_of]


def _ordered_groups(target: Target, seed: int, stratify: bool) -> tuple[Array, Array]:
    _, first, group_of = np.unique(target.groups, return_index=True, return_inverse=True)
    order = np.random.default_rng(seed).permutation(len(first))
    if stratify:
        means = np.bincount(group_of, target.values) / np.bincount(group_of)
        level = target.values[first] if target.classes else means
        order = order[np.argsort(level[order], kind="stable")]
    return order, group_of
