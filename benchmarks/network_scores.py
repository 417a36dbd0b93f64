"""Prints the first paper's six models' cross-validated R², under both ways of training networks.

Usage: network_scores.py [other]. With `other`, on the tasks that no setting was chosen on.
"""

import sys

import numpy as np
import tasks
from sklearn.metrics import r2_score

from scorpan.core.feedback import LOGGED
from scorpan.core.run import Run
from scorpan.models.learners.registry import learner_class

NETWORKS = ("dnn", "cnn", "ed_dnn", "ed_cnn")
# A column is a learner and whether it is regularised. Each way's mean also takes `sem` and `rf`.
COLUMNS = [("sem", None), ("rf", None)]
COLUMNS += [(name, way) for way in (False, True) for name in (*NETWORKS, "mean")]


def held_out_predictions(name, regularised, cells, target):
    learner, folds = learner_class(name), tasks.shuffled_folds(len(cells), seed=0)
    settings = learner.defaults | ({} if regularised is None else {"regularised": regularised})
    predictions = np.empty(len(cells))

    def predict_fold(fold, run):
        held = folds == fold
        fitted = learner.fit(cells.take(~held), target.take(~held), settings, run)
        predictions[held] = fitted.predict(cells.take(held))[:, 0]

    Run(threads=1, feedback=LOGGED.quiet()).map(predict_fold, range(5))
    return predictions


def scores(task):
    cells, target = tasks.load(task)
    found = {}
    for name, way in COLUMNS:
        if name == "mean":
            members = [values for (_, own), values in found.items() if own in (None, way)]
            found[name, way] = np.mean(members, axis=0)
        else:
            found[name, way] = held_out_predictions(name, way, cells, target)
    return [r2_score(target.values, values) for values in found.values()]


def show(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def main(names):
    marks = {None: "", False: " (paper)", True: " (regularised)"}
    show("task", *(name + marks[way] for name, way in COLUMNS))
    show(*["---"] * (1 + len(COLUMNS)))
    table = []
    for task in names:
        table.append(scores(task))
        show(task, *(f"{score:.2f}" for score in table[-1]))
    show("**mean**", *(f"{score:.3f}" for score in np.mean(table, axis=0)))
    show("tasks below zero", *map(str, np.sum(np.less(table, 0), axis=0)))


if __name__ == "__main__":
    main(tasks.OTHERS if sys.argv[1:] == ["other"] else tasks.CONTINUOUS)
