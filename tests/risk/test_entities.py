"""What Entities makes of runs, labels and raw events."""

import math
import re

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from payments import DAY, KEYS, honest, new_model, payment

from streamlof import BadRow, Entities, Fields, LocalOutlierFactor, NaturalNeighbors, StreamLOF

PAST = honest()


@pytest.fixture
def model():
    model = new_model()
    model.learn_many(PAST)
    return model


def at_terminal(terminal, count):
    return [event for event in PAST if event["terminal"] == terminal][-count:]


def test_honest_payments_raise_few_alerts(model):
    assert model.detect_many(honest(30, 60, seed=1)).is_outlier.mean() < 0.005


def test_a_busy_card_does_not_drift_into_a_run(model):
    found = model.detect_many([payment(30 + i / DAY, amount=20.0 + i % 3) for i in range(5_000)])
    assert not found.is_outlier.any()


def test_one_payment_is_judged_by_its_own_card(model):
    found = model.detect_many([payment(30, card, amount=250.0) for card in ("c0", "c19")], learn=False)
    assert found.score[0] > found.score[1] + 0.2
    alert = model.detect_one(payment(30, amount=2_000.0))
    assert alert.is_outlier
    assert re.match(r"card c0: amount is 2,000, usually about (19|2\d)\.", str(alert.reasons[0]))
    assert (alert.reasons[0].entity, alert.reasons[0].field, alert.reasons[0].observed) == (
        ("card", "c0"),
        "amount",
        2_000,
    )


def test_a_run_outranks_one_odd_purchase_and_fades_in_event_time(model):
    alone = model.score_one(payment(30, amount=120.0))
    found = model.detect_many(
        [payment(30 + i / 32, terminal=f"t{i}", amount=120.0 + 9 * i) for i in range(5)]
    )
    assert found.score[-1] > alone + 3
    assert "card c0: 5 unusual purchases in 3 hours" in map(str, found.reasons[-1])
    later = [model.score_one(payment(30 + days, amount=120.0)) for days in (0.2, 3, 30)]
    assert later[0] > later[1] > later[2]
    assert later[2] < alone + 0.2


def test_without_time_a_run_still_builds_and_labels_still_count():
    untimed = [{name: event[name] for name in (*KEYS, "amount")} for event in PAST]
    model = Entities(keys=KEYS)
    model.learn_many(untimed)
    found = model.detect_many([{"card": "c0", "amount": 120.0 + 9 * i} for i in range(5)])
    assert "card c0: 5 unusual purchases in a short run" in map(str, found.reasons[-1])
    model.learn_labels([event for event in untimed if event["terminal"] == "t3"][-4:], [1] * 4)
    assert model.detect_one({"card": "c1", "terminal": "t3", "amount": 22.0}).is_outlier


def test_ordinary_purchases_after_a_run_are_not_counted_into_it(model):
    model.learn_many([payment(30 + i / 32, amount=150.0 + 9 * i) for i in range(6)])
    assert (
        not model.detect_many([payment(30.5 + i / 4, amount=19.0 + i % 3) for i in range(12)])
        .is_outlier[2:]
        .any()
    )


def test_a_run_in_other_fields_counts_as_one_in_amounts_does():
    model = new_model()
    model.learn_many([event | {"country": "FR", "lat": 48 + i % 11 / 100} for i, event in enumerate(PAST)])
    for away in {"country": "BR", "lat": 48.05}, {"country": "FR", "lat": 48.9}:
        twin = model.clone(include_attributes=True)
        last = twin.detect_many([payment(30 + i / 32, terminal=f"t{i}", **away) for i in range(4)])[3]
        assert last.is_outlier
        assert any(
            str(reason).startswith(("card c0: country is BR, usually FR", "card c0: lat is 48.90"))
            for reason in last.reasons
        )


def test_the_gap_shows_a_burst_of_ordinary_purchases():
    model = Entities(StreamLOF(fields=Fields(time="time", gap=True)), keys=KEYS)
    model.learn_many(PAST)
    burst = [payment(30 + 3 * i / DAY, amount=18.0 + i % 5) for i in range(20)]
    assert model.detect_many(burst).is_outlier.sum() >= 10


def test_a_wrong_time_does_not_stop_a_run_from_fading(model):
    model.learn_one(payment(300))
    model.learn_many([payment(30 + i / 32, amount=120.0 + 9 * i) for i in range(5)])
    assert model.signals(payment(30.2))["run"] > 0.5
    assert model.signals(payment(60))["run"] < 0.01


def test_honest_labels_clear_a_run(model):
    run = [payment(30 + i / 32, amount=120.0 + 9 * i) for i in range(5)]
    model.learn_many(run)
    model.learn_labels(run, [False] * 5)
    assert model.signals(payment(30.2))["run"] < 0.01


def test_labels_raise_and_clear_the_risk_of_a_terminal(model):
    model.learn_labels(at_terminal("t3", 6), [1, 0, 1, 1, 0, 1])
    assert model.now == PAST[-1]["time"]
    alert = model.detect_one(payment(30, "new", "t3", 60.0), learn=False)
    assert alert.is_outlier
    assert str(alert.reasons[0]) == "terminal t3: 4 of its last 6 labelled payments were fraud"
    assert not model.detect_one(payment(30, "new", "t4", 60.0), learn=False).is_outlier
    assert not model.detect_one(payment(200, "new", "t3", 60.0), learn=False).is_outlier

    cleared = [payment(30 + i / 100, "c1", "t3", 22.0) for i in range(8)]
    model.learn_many(cleared)
    model.learn_labels(cleared, [0] * 8)
    assert not model.detect_one(payment(30.1, "new", "t3", 60.0)).is_outlier


def test_honest_labels_from_before_the_frauds_clear_nothing(model):
    events = at_terminal("t3", 40)
    model.learn_labels(events[-4:], [1] * 4)
    model.learn_labels(events[:-4], [0] * 36)
    assert model.signals(payment(30, "new", "t3"))["terminal_risk"] > 0.5


def test_with_frauds_alone_a_busy_entity_is_not_condemned_for_its_usual_share():
    events = honest(days=60, terminals=4)
    for event in events[-400::10]:
        event["terminal"] = "small"
    model = new_model()
    model.learn_many(events)
    frauds = [
        event for number, event in enumerate(events) if number % 97 == 0 or event["terminal"] == "small"
    ]
    model.learn_labels(frauds, [1] * len(frauds))
    risks = model.signals([payment(60, "new", terminal) for terminal in ("t0", "t1", "t2", "t3", "small")])
    assert risks["terminal_risk"][:4].max() < 0.05 < 0.5 < risks["terminal_risk"][4]


def test_labels_teach_how_long_a_compromise_lasts():
    def risk_after_spells_of(days):
        model, events = new_model(), []
        for number in range(40):
            start = 30 if number else 56
            events += [
                (payment(day, f"c{day}-{number}", f"t{number}"), start <= day < start + days)
                for day in range(25, 60)
            ]
        events.sort(key=lambda pair: pair[0]["time"])
        model.learn_many([event for event, _ in events])
        model.learn_labels(*zip(*events, strict=True))
        return model.signals(payment(66, "new", "t0"))["terminal_risk"]

    assert risk_after_spells_of(5) < 0.1 < 0.8 < risk_after_spells_of(20)


def test_labels_teach_what_fraud_looks_like():
    events = [event | {"channel": "web" if number % 9 == 0 else "shop"} for number, event in enumerate(PAST)]
    model, pair = (
        new_model(),
        [payment(30, "new", "new", 60.0, channel=channel) for channel in ("web", "shop")],
    )
    model.learn_many(events)
    assert model.signals(pair)["likeness"].tolist() == [0, 0]
    model.learn_labels(events[::63], [1] * len(events[::63]))
    web, shop = model.signals(pair)["likeness"]
    assert web > shop + 3


def test_purchases_like_a_confirmed_fraud_never_pass_as_normal(model):
    frauds = [payment(30 + i / 4, terminal=f"t{i % 20}", amount=170.0 + i * 7 % 40) for i in range(600)]
    untold = model.clone(include_attributes=True)
    for each in model, untold:
        each.learn_many(frauds[:10])
    model.learn_labels(frauds[:10], [1] * 10)
    assert not untold.detect_many(frauds[10:]).is_outlier[-50:].any()
    assert model.detect_many(frauds[10:]).is_outlier.all()

    assert not model.detect_many([payment(200 + i, amount=18.0 + i % 5) for i in range(20)]).is_outlier.any()
    again = payment(230, amount=190.0)
    assert "card c0: amount 190 is like a confirmed fraud of its own" in map(str, model.explain_one(again))
    model.learn_labels([again], [0])
    assert model.signals(again)["like_own_fraud"] == 0


def test_a_fraud_of_ordinary_size_does_not_taint_ordinary_purchases(model):
    model.learn_labels([payment(29, terminal="t1", amount=21.0)], [1])
    assert not model.detect_many([payment(45 + i, amount=18.0 + i % 7) for i in range(30)]).is_outlier.any()


def test_a_label_counts_for_an_entity_or_a_model_that_has_seen_nothing():
    model = new_model()
    model.learn_labels([payment(day, f"c{day}") for day in range(4)], [1] * 4)
    assert model.now is None
    assert model.detect_one(payment(5, "new")).reasons[0].entity == ("terminal", "t0")


@pytest.mark.parametrize(
    ("events", "labels", "message"),
    [
        (PAST[:3], [1, 0], "2 labels for 3 rows"),
        (PAST[:3], [1, 0, 2], "row 2: the label in y is 2"),
        (PAST[:3], [1, "fraud", 0], "row 1: the label in y is 'fraud'"),
        (PAST[:3], [1, None, 0], "row 1: the label"),
        (PAST[:3], np.array([1, math.nan, 0]), "row 1: the label"),
        (PAST[:3], pd.Series([True, pd.NA, False], dtype="boolean"), "row 1: the label"),
        (PAST[:3], np.ones((3, 1)), "y must be a sequence"),
        (PAST[:1], 1, "y must be a sequence"),
        ([payment(1, "new"), payment(1, None)], [1, 1], "row 1: field 'card'"),
        (pd.DataFrame(PAST[:20]).drop(columns=KEYS), [1] * 20, "row 0: field 'card'"),
        (pd.DataFrame(PAST[:20]).drop(columns="time"), [1] * 20, "row 0: field 'time'"),
        ([payment(1, "new"), payment(1, amount="much")], [1, 1], "row 1: field 'amount'"),
    ],
)
def test_bad_labels_are_refused_by_name_and_change_nothing(model, events, labels, message):
    before = model.save()
    with pytest.raises(ValueError, match=message):
        model.learn_labels(events, labels)
    assert model.save() == before


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.Table.from_pylist])
def test_labels_may_come_as_any_table(model, table):
    labelled = [event | {"fraud": event["terminal"] == "t3"} for event in PAST[-300:]]
    twin = model.clone(include_attributes=True)
    twin.learn_labels(PAST[-300:], [int(event["fraud"]) for event in labelled])
    model.learn_labels(table(labelled), table(labelled)["fraud"])
    assert model.save() == twin.save()


def test_only_the_first_key_is_needed_and_none_is_a_feature(model):
    assert model.roles == {"time": "time", "card": "key", "terminal": "key", "amount": "number"}
    assert model.detect_one({"time": 30 * DAY, "card": "c0", "amount": 2_000.0}).is_outlier
    found = model.detect_one(payment(30, "c1", None, 22.0))
    assert found.ready and not found.is_outlier
    with pytest.raises(BadRow, match="card"):
        model.detect_one(payment(30, None))


def test_an_event_with_no_values_is_judged_by_its_labels(model):
    assert not model.detect_one(payment(30, amount=None)).ready
    model.learn_labels(at_terminal("t3", 4), [1] * 4)
    assert model.detect_one(payment(30, terminal="t3", amount=None)).is_outlier


def test_units_change_little(model):
    def in_cents(events):
        return [event | {"amount": 100 * event["amount"]} for event in events]

    cents, later = new_model(), honest(30, 5, seed=1)
    cents.learn_many(in_cents(PAST))
    assert cents.detect_many(in_cents(later)).score == pytest.approx(model.detect_many(later).score, abs=0.02)


@pytest.mark.parametrize("kind", [LocalOutlierFactor, NaturalNeighbors])
def test_any_detector_will_do(kind):
    model = Entities(kind(fields=Fields(time="time")), keys=KEYS)
    assert model.detect_many(PAST).is_outlier.mean() < 0.01
    assert model.detect_many([payment(30 + i / 32, amount=300.0 + 90 * i) for i in range(4)]).is_outlier[-1]


def test_contamination_gives_a_daily_queue_of_steady_size():
    found = new_model(contamination=0.02).detect_many(honest(days=20, cards=500, terminals=300))
    queues = found.is_outlier.reshape(20, -1).sum(axis=1)[3:]
    assert 25 <= queues.min() <= queues.max() <= 60  # 40, give or take three times chance
    for reasons in found.reasons[found.is_outlier]:
        assert str(reasons[0]).startswith("{} {}: ".format(*reasons[0].entity))


def test_signals_are_finite_named_numbers_and_change_nothing(model):
    model.learn_labels(at_terminal("t3", 4), [1] * 4)
    events, before = (
        [payment(30, terminal="t3"), payment(30, "new", None, None), payment(30, amount=1e90)],
        model.save(),
    )
    signals = pd.DataFrame(model.signals(events))
    assert signals.to_dict("records") == [model.signals(event) for event in events]
    assert signals.score.tolist() == model.score_many(events).tolist()
    assert np.isfinite(signals).all(axis=None)
    assert sum(reason.share for reason in model.explain_one(events[0])) == pytest.approx(1)
    assert model.save() == before


@pytest.mark.parametrize("keys", [[], ["card", "card"], ["card", "time"], [None]])
def test_bad_keys_are_refused(keys):
    with pytest.raises(ValueError, match="key"):
        Entities(StreamLOF(fields=Fields(time="time")), keys=keys)
