"""Card purchases, each judged by its card's habits. Run: python examples/card_fraud.py

Most frauds here are many times the card's usual amount. One is a burst of ordinary-sized purchases,
which only the time since the card's last purchase gives away.
"""

import itertools
from datetime import datetime, timedelta
from typing import Any

import numpy as np
from card_events import card_events

from streamlof import Detection, Fields, PerKey, StreamLOF

EVENTS, CARDS, TOP = 20_000, 100, 50
BURST, BURST_STEP = 20, timedelta(seconds=3)


def burst_after(events: list[dict[str, Any]], card: str) -> list[dict[str, Any]]:
    """The card's own latest purchases, made again within a minute."""
    start = datetime.fromisoformat(events[-1]["time"])
    own = [event for event in events if event["card"] == card][-BURST:]
    return [
        event | {"id": f"burst-{number}", "time": (start + (number + 1) * BURST_STEP).isoformat()}
        for number, event in enumerate(own)
    ]


def describe(event: dict[str, Any], found: Detection) -> str:
    feature, _, *values = found.reasons[0]
    observed, expected = (f"{value:,.2f}" if isinstance(value, float) else value for value in values)
    return (
        f"  {event['id']} on {event['card']} scores {found.score:.1f}: {feature} {observed}, not {expected}"
    )


def main() -> None:
    labelled = list(itertools.islice(card_events(cards=CARDS), EVENTS))
    events, is_fraud = [event for event, _ in labelled], np.array([fraud for _, fraud in labelled])
    model = PerKey(StreamLOF(fields=Fields(time="time", gap=True)), key="card")

    found = model.detect_many(events)
    top = np.argsort(-found.score)[:TOP]
    print(f"{is_fraud[top].sum()} of the top {TOP} alerts are frauds")
    for row in top[:3]:
        print(describe(events[row], found[row]))
    print(f"{found.is_outlier[is_fraud].mean():.0%} of frauds are flagged")
    print(f"{found.is_outlier[~is_fraud].mean():.2%} of honest purchases are flagged")

    burst = burst_after([event for event, fraud in labelled if not fraud], card="c7")
    found = model.detect_many(burst)
    print(f"{found.is_outlier.sum()} of {BURST} ordinary-sized purchases in one minute are flagged")
    for row in np.flatnonzero(found.is_outlier)[:3]:
        print(describe(burst[row], found[row]))


if __name__ == "__main__":
    main()
