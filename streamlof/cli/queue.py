"""What an analyst would find who works through each day's highest scores."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray


class DailyQueue:
    """Holds the day, account, score and label of every labelled row."""

    def __init__(self, size: int, timezone: str, account: str | None) -> None:
        self._size, self._zone, self._account = size, timezone, account
        self._rows: list[pa.Table] = []

    def add(
        self, times: pa.Array, accounts: pa.Array, scores: NDArray[np.float64], labels: NDArray[np.int8]
    ) -> None:
        days = pc.local_timestamp(times.cast(pa.timestamp("us", self._zone))).cast(pa.date32())
        rows = pa.table({"day": days, "account": accounts, "score": scores, "label": labels})
        self._rows.append(rows.filter((labels >= 0) & ~np.isnan(scores)).drop_null())

    def figures(self) -> dict[str, str]:
        if not sum(map(len, self._rows)):
            return {}
        rows = pa.concat_tables(self._rows)
        queues = {"": rows}
        if self._account:
            grouped = rows.group_by(["day", "account"], use_threads=False)
            highest = grouped.aggregate([("score", "max"), ("label", "max")])
            queues[f" by {self._account}"] = highest.rename_columns(
                {"score_max": "score", "label_max": "label"}
            )
        return {
            f"Precision in each day's top {self._size}{by}": f"{self._precision(it):.3f}"
            for by, it in queues.items()
        }

    def _precision(self, rows: pa.Table) -> float:
        """The mean over the days."""
        rows = rows.sort_by([("day", "ascending"), ("score", "descending")])
        starts = np.unique(rows["day"].to_numpy(), return_index=True)[1]
        return float(
            np.mean([day[: self._size].mean() for day in np.split(rows["label"].to_numpy(), starts[1:])])
        )
