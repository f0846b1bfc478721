"""Entities, and labels that come late."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest

import streamlof


@pytest.fixture
def payments():
    """Ten days, in which terminal 3 is compromised from the third on."""
    random = np.random.default_rng(0)
    times = np.sort(random.integers(0, 10 * 86400, 2000)).tolist()
    cards, terminals = random.integers(0, (40, 12), (2000, 2)).T.tolist()
    return [
        {
            "time": str(datetime(2026, 3, 2) + timedelta(seconds=time)),
            "card": card,
            "terminal": terminal,
            "amount": round(random.lognormal(3, 0.3), 2),
        }
        | {"fraud": int(terminal == 3 and time > 2 * 86400)}
        for time, card, terminal in zip(times, cards, terminals, strict=True)
    ]


ENTITIES = "--entity", "card", "--entity", "terminal", "--label", "fraud"


def test_entities_give_the_library_s_scores(score, payments, as_csv):
    fields = streamlof.Fields(time="time", ignore=["fraud"])
    expected = streamlof.Entities(streamlof.StreamLOF(fields=fields), ["card", "terminal"]).detect_many(
        payments
    )
    assert score(as_csv(payments), *ENTITIES).scores == expected.score.tolist()


def test_labels_come_late_and_never_early(score, payments, as_csv, read_in_blocks):
    payments[900]["time"] = "2031-01-01T00:00:00"
    flags = *ENTITIES, "--label-delay", "3d", "--explain"
    late = score(as_csv(payments), *flags)
    honest = score(as_csv([row | {"fraud": 0} for row in payments]), *flags).scores
    first = next(row for row in payments if row["fraud"])
    differs = next(row for row, a, b in zip(payments, late.scores, honest, strict=True) if a != b)
    waited = datetime.fromisoformat(differs["time"]) - datetime.fromisoformat(first["time"])
    assert 3 < waited.total_seconds() / 86400 < 3.3
    assert any("labelled payments were fraud" in row["reasons"] for row in late.rows)
    read_in_blocks(3000)
    assert score(as_csv(payments), *flags).out == late.out


def test_precision_in_each_day_s_top(score, payments, as_csv):

    result = score(as_csv(payments), *ENTITIES, "--label-delay", "1d", "--top", 10)
    table = pd.DataFrame(payments).assign(score=result.scores, day=lambda it: it.time.str[:10])
    cards = table.groupby(["day", "card"], sort=False, as_index=False)[["score", "fraud"]].max()
    for by, rows in (("", table), (" by card", cards)):
        precision = np.mean([day.nlargest(10, "score").fraud.mean() for _, day in rows.groupby("day")])
        assert f"Precision in each day's top 10{by} {precision:.3f}" in result.message
