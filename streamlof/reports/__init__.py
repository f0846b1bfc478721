"""The HTML report: gathered batch by batch in bounded memory, then drawn as one self-contained page."""

import base64
import hashlib
from collections import Counter
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from streamlof.cli.labels import Labels
from streamlof.cli.tally import Places, Tally
from streamlof.cli.terminal import accuracy_figures, group_roles
from streamlof.io.scored import Scored, show_value
from streamlof.reports import charts
from streamlof.reports.incidents import QUIET_ROWS, Incidents
from streamlof.reports.timeline import Timeline

_FEATURES_FOLLOWED = 200
_FEATURES_DRAWN = 16
_NUMERIC = ("number", "log", "cyclic")


class Report:
    def __init__(self, places: Places) -> None:
        self._places = places
        self._timeline = Timeline()
        self._incidents = Incidents()
        self._blame: Counter[str] = Counter()
        self._followed: dict[str, None] = {}

    def add(self, scored: Scored, roles: Mapping[str, str]) -> None:
        batch, offset = scored.batch, self._timeline.rows
        alerts = self._places.alerts(scored, np.flatnonzero(scored.is_outlier), offset)
        self._incidents.add(alerts, self._places.keys(batch, np.arange(len(batch))), offset)
        for name, role in roles.items():
            if role in _NUMERIC and len(self._followed) < _FEATURES_FOLLOWED:
                self._followed[name] = None
        blamed = {name: np.zeros(len(batch), bool) for name in self._followed}
        for alert in alerts:
            for reason in alert.reasons:
                self._blame[reason.feature] += reason.share
            if alert.reasons and alert.reasons[0].feature in blamed:
                blamed[alert.reasons[0].feature][alert.row - offset] = True

        def captions(rows: NDArray[np.intp]) -> list[str]:
            times = self._places.times(batch, rows)
            return [time or f"{batch.lines[row]:,}" for row, time in zip(rows.tolist(), times, strict=True)]

        features = {name: (_numbers(scored, name), blamed[name]) for name in self._followed}
        self._timeline.add(scored, features, captions)

    def render(
        self,
        title: str,
        tally: Tally,
        unit: str,
        roles: Mapping[str, str],
        labels: Labels | None,
        whole: bool,
    ) -> str:
        import jinja2

        timeline, incidents = self._timeline, self._incidents.finish()
        numeric = [
            name
            for name, (values, *_) in timeline.features.items()
            if roles.get(name) in _NUMERIC and not np.isnan(values.high).all()
        ]
        drawn = sorted(numeric, key=lambda name: -self._blame[name])[:_FEATURES_DRAWN]
        environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
        environment.filters |= {"value": show_value, "count": "{:,}".format, "score": charts.show_score}
        page, style, script = (
            (files(__name__) / f"page.{x}").read_text("utf-8") for x in ("html", "css", "js")
        )
        return environment.from_string(page).render(
            style=style,
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            title=title,
            whole=whole,
            tally=tally,
            unit=unit,
            timeline=timeline,
            width=charts.WIDTH,
            axis=charts.axis(timeline),
            scores=charts.score_chart(timeline),
            features={name: charts.feature_chart(timeline, name, roles[name] == "log") for name in drawn},
            not_drawn=len(numeric) - len(drawn),
            incidents=incidents,
            incident_count=self._incidents.count,
            quiet_rows=QUIET_ROWS,
            roles=group_roles(roles),
            accuracy=accuracy_figures(labels) if labels else {},
        )


def _numbers(scored: Scored, name: str) -> NDArray[np.float64]:
    """A feature's value in each row of the batch; NaN where it is missing or the row is bad."""
    given = scored.given
    values = np.full(len(scored.batch), np.nan)
    if isinstance(given, list):
        values[scored.taken] = [_number(row.get(name)) for row in given]
    elif name in given.column_names:
        column = given[name]
        is_plain = pa.types.is_floating(column.type) or pa.types.is_integer(column.type)
        values[scored.taken] = column.to_numpy() if is_plain else list(map(_number, column.to_pylist()))
    values[np.isnan(scored.score) | np.isinf(values)] = np.nan
    return values


def _number(value: Any) -> float:
    try:
        return float({"true": 1, "false": 0}.get(value.lower(), value) if isinstance(value, str) else value)
    except (TypeError, ValueError, OverflowError):
        return np.nan
