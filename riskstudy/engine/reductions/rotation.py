"""Rotation symmetry: the squared error of a rule that commutes with rotations, from two numbers a data set."""

import numpy as np

from riskstudy.core.types import Array
from riskstudy.engine.decisions.apply import apply
from riskstudy.engine.decisions.batch import Decisions
from riskstudy.engine.reductions.base import NearPole, Reduced, Reduction, Tables
from riskstudy.engine.samplers.data_sets import DataSets, Given
from riskstudy.estimators.base import Pole, Rule
from riskstudy.models.sphere import Radial


class Rotation(Reduction):
    """Each data set is turned to lie along the first axis, where the estimate then lies too."""

    form = "radial"

    def decide(self, rule: Rule, data_sets: DataSets, tables: Tables) -> Reduced:
        length, along, across = data_sets.radial
        if rule.radial:
            estimate = rule.radial(length)
            decisions = Decisions({"estimate": estimate}, len(length), [])
            # Only a slow rule, which searches or integrates, can fail.
            notes = decisions.with_nans_noted(rule.failure).notes if rule.batch else []
        else:
            y = np.zeros((len(length), data_sets.scenario.model.n_values), order="F")
            y[:, 0] = length
            decisions = apply(rule, y, data_sets.rule_noise, data_sets.scenario.target.shape)
            notes, parts = decisions.notes, decisions.parts
            estimate = parts["estimate"][:, 0] if "estimate" in parts else np.full(len(y), np.nan)
        # Working in place keeps these few arrays in the processor's cache.
        fresh = estimate.flags.owndata and estimate is not length
        error: Array = np.subtract(estimate, along, out=estimate if fresh else None)
        np.square(error, out=error)
        error += across
        return Reduced(Decisions({}, len(length), notes), None, squared_error=error)

    def near_pole(self, data_sets: DataSets, pole: Pole, sds: Array, scale: Array | float) -> NearPole | None:
        """The pole of such a rule can only be the origin, and the sd is known."""
        if not (rows := np.flatnonzero(data_sets.radial.length < sds[0])).size:
            return None
        length, along, across = (part[rows] for part in data_sets.radial)

        def scaled(factor: Array) -> DataSets:
            return Given(data_sets.scenario, len(rows), radial=Radial(factor * length, along, across))

        at_origin = Reduced(Decisions({}, len(rows), []), None, squared_error=along**2 + across)
        return NearPole(rows, length / sds[0], along / sds[0], scaled, at_origin)
