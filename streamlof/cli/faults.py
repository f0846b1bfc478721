"""Pages against labels. A fault is a run of one key's rows that are labelled as outliers."""

import dataclasses
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


@dataclasses.dataclass(slots=True)
class _Key:
    rows: int = 0
    last_faulty: float = -np.inf  # counted in its own rows
    caught: bool = False  # its latest fault


class Faults:
    """A fault is caught if an incident covers a row of it. A page is false if its incident covers none."""

    def __init__(self) -> None:
        self.faults = self.caught = self.false_pages = 0
        self._keys: dict[str, _Key] = {}

    def add(self, keys: pa.Array, labels: NDArray[np.int8], found: Any) -> None:
        reaches: dict[int, list[int]] = {}  # for each page, how many rows its incident has had
        for notice in found.notices:
            if notice.event != "closed":
                reaches.setdefault(notice.row, []).append(max(notice.incident.rows, 1))
        coded = keys.dictionary_encode()
        codes = coded.indices.to_numpy()
        states = [self._keys.setdefault(key, _Key()) for key in coded.dictionary.to_pylist()]
        places = _places_among_equals(codes)
        for row in sorted({*np.flatnonzero(labels == 1).tolist(), *reaches}):
            key = states[codes[row]]
            place = key.rows + places[row]
            if labels[row] == 1:
                if place > key.last_faulty + 1:
                    self.faults, key.caught = self.faults + 1, False
                key.last_faulty = place
            true_pages = sum(place - key.last_faulty < reach for reach in reaches.get(row, ()))
            self.false_pages += len(reaches.get(row, ())) - true_pages
            if not key.caught and (true_pages or (labels[row] == 1 and found.in_incident[row])):
                self.caught, key.caught = self.caught + 1, True
        for key, count in zip(states, np.bincount(codes).tolist(), strict=True):
            key.rows += count

    def figures(self) -> dict[str, str]:
        return {
            "Faults caught": f"{self.caught:,} of {self.faults:,}",
            "False pages": f"{self.false_pages:,}",
        }


def _places_among_equals(codes: NDArray[Any]) -> NDArray[np.intp]:
    order = np.argsort(codes, kind="stable")
    places = np.empty(len(codes), np.intp)
    places[order] = np.arange(len(codes)) - np.searchsorted(codes[order], codes[order])
    return places
