"""The risk stage's stored state, checked: its kernels check no bounds. Both functions raise ValueError."""

from typing import Any

import numpy as np

from streamlof.engine.risk import habits, likeness, recipe, spells
from streamlof.engine.risk.state import ENTITY, POPULATION
from streamlof.state.records import Section, require

_LARGEST = 1e100  # of any number, so that its square is finite


def _require_possible(fields: dict[str, Any], never_negative: tuple[str, ...]) -> None:
    for name, value in fields.items():
        low, high = (
            (value.min(initial=0), value.max(initial=0)) if isinstance(value, np.ndarray) else (value, value)
        )
        require((0 if name in never_negative else -_LARGEST) <= low and high <= _LARGEST, name)
    require(len(fields["habits"]) % habits.HABIT_WIDTH == 0, "habits")
    by_column = fields["habits"].reshape(-1, habits.HABIT_WIDTH)
    require(by_column[:, [habits.WEIGHT, habits.VARIANCE]].min(initial=0) == 0, "habits")


def entity(section: Section) -> dict[str, Any]:
    fields = ENTITY.checked(section)
    _require_possible(
        fields, ("activity", "judged", "run", "unusual", "labels", "verdicts", "partly", "wholly")
    )
    require(fields["run"] <= 1 and fields["partly"] + fields["wholly"] < 1 / recipe.SPELL_KEPT, "risk")
    return fields


def population(section: Section, keys: int) -> dict[str, Any]:
    columns = len(section.get("column_ids", ()))
    sizes = {
        "mean_evidence": keys,
        "habits": columns * habits.HABIT_WIDTH,
        "tables": likeness.HOURS_SIZE + columns * (likeness.VALUES_SIZE + keys * likeness.DEVIATION_SIZE),
        "lasting": keys * spells.LASTING_WIDTH,
    }
    require(columns <= recipe.MOST_COLUMNS, "number of columns")
    fields = POPULATION.checked({name: np.zeros(size) for name, size in sizes.items()} | section)
    require(all(len(fields[name]) == size for name, size in sizes.items()), "size of a table")
    counts = ("events", "frauds", "labels", "fraud_labels", "judged", "variance", "tables", "lasting")
    _require_possible(fields, counts)
    return fields
