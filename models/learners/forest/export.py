"""A forest as ONNX's tree ensemble operator."""

from collections.abc import Sequence

import numpy as np
import onnx

from ....core.band import Band
from ..features import Features
from ..onnx_graph import Graph
from .trees import LEAF, Trees


def forest_graph(trees: Trees, features: Features, bands: Sequence[Band]) -> onnx.ModelProto:
    tree, is_leaf = trees.tree_of_node, trees.columns == LEAF
    node = np.arange(len(tree)) - trees.starts[tree]
    leaves = np.flatnonzero(is_leaf)
    values = trees.values[trees.links[leaves]]
    # The operator sums in float32, which a target far from zero would not survive.
    base = np.zeros(trees.outputs) if trees.shared_rows else values.mean(axis=0)
    leaf, output = np.nonzero(values if trees.shared_rows else np.ones(values.shape))

    graph = Graph()
    prediction = graph.add(
        "TreeEnsembleRegressor",
        graph.features(features, bands),
        domain="ai.onnx.ml",
        aggregate_function="AVERAGE",
        n_targets=trees.outputs,
        base_values=base.tolist(),
        nodes_treeids=tree.tolist(),
        nodes_nodeids=node.tolist(),
        nodes_modes=[b"LEAF" if ends else b"BRANCH_LEQ" for ends in is_leaf.tolist()],
        nodes_featureids=np.where(is_leaf, 0, trees.columns).tolist(),
        nodes_values=trees.thresholds.tolist(),
        nodes_truenodeids=np.where(is_leaf, 0, trees.links).tolist(),
        nodes_falsenodeids=np.where(is_leaf, 0, trees.links + 1).tolist(),
        target_treeids=tree[leaves[leaf]].tolist(),
        target_nodeids=node[leaves[leaf]].tolist(),
        target_ids=output.tolist(),
        target_weights=(values[leaf, output] - base[output]).tolist(),
    )
    return graph.model({"prediction": (prediction, ("cells", trees.outputs))})
