"""Results made to order, so that a test of the report does not depend on what a model would find."""

import numpy as np
import pandas as pd

from streamlof import Fields, Reason

START = pd.Timestamp("2026-03-01")


class Verdicts:
    """`alerts` maps a row to its score and the field to blame. The threshold is 2."""

    def __init__(self, X, alerts):
        self.score, self.threshold = np.ones(len(X)), np.full(len(X), 2.0)
        self.ready, self.reasons = np.ones(len(X), bool), [()] * len(X)
        for row, (score, name) in alerts.items():
            value = X[name].iloc[row] if name in X else 1.0
            self.score[row] = score
            self.reasons[row] = (Reason(name, 1.0, value if isinstance(value, str) else float(value), None),)
        self.is_outlier = self.score > self.threshold
        self.times, self.blank, self.in_incident = np.full(len(X), np.nan), ~self.ready, ~self.ready
        self.roles, self.fields, self.keyings, self.watched, self.notices = {}, Fields(), (), False, []

    def __len__(self):
        return len(self.score)


def readings(count, names=("flow", "heat"), seed=0):
    """A reading of each name every minute."""
    values = np.random.default_rng(seed).normal(20, 1, (len(names), count))
    return pd.DataFrame(
        {"time": START + pd.to_timedelta(range(count), "min"), **dict(zip(names, values, strict=True))}
    )
