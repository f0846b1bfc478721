"""Exact sliding-window outlier detection for streams.

Names are imported when first used, so that `streamlof --help` does not wait for numba.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from streamlof.detectors.entities import Entities as Entities
    from streamlof.detectors.lof import LocalOutlierFactor as LocalOutlierFactor
    from streamlof.detectors.monitor import Monitor as Monitor
    from streamlof.detectors.natural_neighbors import NaturalNeighbors as NaturalNeighbors
    from streamlof.detectors.per_key import PerKey as PerKey
    from streamlof.detectors.settings import from_settings as from_settings
    from streamlof.detectors.stream_lof import StreamLOF as StreamLOF
    from streamlof.engine.warming import warm_up as warm_up
    from streamlof.errors import BadRow as BadRow
    from streamlof.errors import SnapshotError as SnapshotError
    from streamlof.fields.settings import Fields as Fields
    from streamlof.fields.values import infer_role as infer_role
    from streamlof.incidents.notices import Incident as Incident
    from streamlof.incidents.notices import Notice as Notice
    from streamlof.io.errors import InputError as InputError
    from streamlof.io.stream import read as read
    from streamlof.reports.api import report as report
    from streamlof.risk.reasons import EntityReason as EntityReason
    from streamlof.snapshots import load as load
    from streamlof.state.records import Checkpoint as Checkpoint
    from streamlof.streams.results import Detection as Detection
    from streamlof.streams.results import Detections as Detections
    from streamlof.streams.results import Reason as Reason
    from streamlof.streams.results import WindowOutlier as WindowOutlier

_MODULES = {
    "BadRow": "errors",
    "Checkpoint": "state.records",
    "Detection": "streams.results",
    "Detections": "streams.results",
    "Entities": "detectors.entities",
    "EntityReason": "risk.reasons",
    "Fields": "fields.settings",
    "Incident": "incidents.notices",
    "InputError": "io.errors",
    "LocalOutlierFactor": "detectors.lof",
    "Monitor": "detectors.monitor",
    "NaturalNeighbors": "detectors.natural_neighbors",
    "Notice": "incidents.notices",
    "PerKey": "detectors.per_key",
    "Reason": "streams.results",
    "SnapshotError": "errors",
    "StreamLOF": "detectors.stream_lof",
    "WindowOutlier": "streams.results",
    "from_settings": "detectors.settings",
    "infer_role": "fields.values",
    "load": "snapshots",
    "read": "io.stream",
    "report": "reports.api",
    "warm_up": "engine.warming",
}
__all__ = list(_MODULES)


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:  # so that a type checker still catches a misspelt name

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module 'streamlof' has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f"streamlof.{_MODULES[name]}"), name)
        return globals()[name]
