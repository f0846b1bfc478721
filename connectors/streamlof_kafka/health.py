"""Tells whoever runs the service what it makes of the records. Nothing here repeats a value."""

import logging
from collections import Counter, deque
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from .messages import BLANK, SCORED, UNREADY, Outcomes
from .metrics import Metrics

if TYPE_CHECKING:
    from streamlof import Fields

log = logging.getLogger(__name__)

_WINDOW = 200
_FEWEST = 20
_NEARLY_ALL = 0.95
_WARM_UP_ROWS = 250  # in each partition: several times what a new model takes
_MOST_ROLES = _MOST_KEYS = 2000


class Health:
    """Counts what has been committed, and notices when nearly none of it is a verdict."""

    def __init__(self, metrics: Metrics, fields: "Fields") -> None:
        self._metrics, self._features = metrics, tuple(fields.features or ())
        self._recent: deque[Counter[str]] = deque()
        self._fates: Counter[str] = Counter()
        self._since_verdicts = 0
        self._roles: set[tuple[str, str]] = set()
        self._seen: set[str] = set()
        self._homes: dict[str, int] | None = {}

    def see_roles(self, roles: Mapping[Any, str]) -> None:
        new = [
            role for role in ((str(name), role) for name, role in roles.items()) if role not in self._roles
        ]
        if new and len(self._roles) < _MOST_ROLES:
            self._roles.update(new)
            self._seen |= {str(want) for want in self._features for name, _ in new if _covers(want, name)}
            log.info("Fields: %s", ", ".join(f"{name!r} is {role}" for name, role in new))

    def see_keys(self, partition: int, keys: Mapping[str, bool]) -> None:
        """Say so, once, if a key that should have one partition turns up in a second."""
        for key in (key for key, first in keys.items() if first):
            if (homes := self._homes) is None:
                return
            if homes.get(key, partition) != partition:
                self._homes = None
                log.warning(
                    "One key has records in partitions %d and %d, so each has a model of part of its past: "
                    "have the producer partition the topic by that key",
                    *(homes[key], partition),
                )
            elif len(homes) < _MOST_KEYS:
                homes[key] = partition

    def count(self, outcomes: Outcomes, partitions: int) -> None:
        metrics, fates = self._metrics, outcomes.fates
        results = fates[SCORED] + fates[UNREADY] + fates[BLANK]
        metrics.results.inc(results)
        metrics.unready.inc(results - fates[SCORED])
        metrics.blank.inc(fates[BLANK])
        metrics.dead_letters.inc(fates.total() - results)
        metrics.alerts.inc(outcomes.alerts)
        metrics.commands.inc(outcomes.commands)
        metrics.refused_commands.inc(outcomes.refused_commands)
        for event, count in outcomes.notices.items():
            metrics.notices.labels(event).inc(count)
        if fates.total():
            self._recent.append(fates)
            self._fates += fates
            while self._fates.total() - self._recent[0].total() >= _WINDOW:
                self._fates -= self._recent.popleft()
            metrics.report_trouble("unscored", self._trouble(fates.total(), partitions))

    def _trouble(self, added: int, partitions: int) -> str | None:
        fates, total = self._fates, self._fates.total()
        unscored = total - fates[SCORED]
        self._since_verdicts = self._since_verdicts + added if unscored >= _NEARLY_ALL * total else 0
        if not self._since_verdicts or total < _FEWEST:
            return None
        if 2 * fates[UNREADY] > total and self._since_verdicts < _WARM_UP_ROWS * partitions:
            return None
        causes = Counter[str]()
        for fate, count in fates.items():
            causes[_explain(fate)] += count * (fate != SCORED)
        why = "; ".join(f"{count} {cause}" for cause, count in (+causes).most_common(3))
        absent = ", ".join(repr(name) for name in self._features if name not in self._seen)
        why += f". No record has had the feature {absent}" if absent else ""
        return f"{unscored} of the last {total} records got no verdict: {why}"


def _covers(feature: Any, name: str) -> bool:
    return name == feature or name.startswith(f"{feature}.")


def _explain(fate: str) -> str:
    if fate == UNREADY:
        return "met models that are not ready, as when each key has few records"
    if fate == BLANK:
        return "had nothing to judge"
    return f"are dead letters because {'of the ' * fate.startswith('field ')}{fate}"
