"""Read the trees of scikit-learn, XGBoost and LightGBM into one form, importing none of them."""

import json
import math
from collections.abc import Iterator
from typing import Any, NamedTuple


class Split(NamedTuple):
    """Inputs up to the threshold go left. None is a leaf."""

    feature: int
    threshold: float
    left: "Split | None"
    right: "Split | None"


def trees_of(learner: Any, depth: int) -> Iterator[Split | None]:
    """Each tree of a fitted learner, down to `depth`."""
    if hasattr(learner, "tree_"):
        tree = learner.tree_
        arrays = tree.feature, tree.threshold, tree.children_left, tree.children_right
        yield _from_arrays(list(zip(*(array.tolist() for array in arrays), strict=True)), 0, depth)
    elif hasattr(learner, "get_booster"):
        if {"c", "i"} & set(learner.get_booster().feature_types or ()):
            raise _unreadable("its feature_types has categorical or indicator columns")
        for dump in learner.get_booster().get_dump(dump_format="json"):
            yield _from_xgboost(json.loads(dump), depth)
    elif hasattr(learner, "booster_"):
        for info in learner.booster_.dump_model()["tree_info"]:
            yield _from_lightgbm(info["tree_structure"], depth)
    elif hasattr(learner, "_predictors"):  # histogram boosting has no public view of its trees
        if learner.is_categorical_ is not None:
            raise _unreadable("it has categorical_features")
        for (predictor,) in learner._predictors:
            nodes = predictor.nodes[["feature_idx", "num_threshold", "left", "right"]].tolist()
            yield _from_arrays(nodes, 0, depth)
    elif hasattr(learner, "estimators_") and not hasattr(learner, "estimators_features_"):
        for member in getattr(learner.estimators_, "flat", learner.estimators_):
            yield from trees_of(member, depth)
    else:
        raise _unreadable(f"it is or has a {type(learner).__name__}")


def _unreadable(reason: str) -> TypeError:
    return TypeError(
        f"bayint cannot read the trees of learner: {reason}. Use a decision tree, random forest, "
        "extra trees or tree boosting from scikit-learn, XGBoost or LightGBM, and declare no "
        "categorical columns to it."
    )


def _from_arrays(nodes: list[Any], node: int, depth: int) -> Split | None:
    feature, threshold, *children = nodes[node]
    if depth == 0 or children[0] <= 0:
        return None
    return Split(feature, threshold, *(_from_arrays(nodes, child, depth - 1) for child in children))


def _from_xgboost(node: dict[str, Any], depth: int) -> Split | None:
    if "nodeid" not in node:
        raise _unreadable("its booster is linear")
    if depth == 0 or "split" not in node:
        return None
    by_id = {child["nodeid"]: _from_xgboost(child, depth - 1) for child in node["children"]}
    below = math.nextafter(node["split_condition"], -math.inf)  # XGBoost tests with <
    return Split(int(node["split"].removeprefix("f")), below, by_id[node["yes"]], by_id[node["no"]])


def _from_lightgbm(node: dict[str, Any], depth: int) -> Split | None:
    if depth == 0 or "split_feature" not in node:
        return None
    if node["decision_type"] != "<=":
        raise _unreadable("it has categorical splits")
    children = (_from_lightgbm(node[side], depth - 1) for side in ("left_child", "right_child"))
    return Split(node["split_feature"], node["threshold"], *children)
