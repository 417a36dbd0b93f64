"""Searching for the nearest points."""

from scipy.spatial import KDTree

from .arrays import Array


def tree_of(xy: Array) -> KDTree:
    return KDTree(xy, balanced_tree=False, compact_nodes=False)
