"""Under Monitor, a compromised card or terminal is one incident."""

import pytest
from payments import DAY, eventful, honest, in_turns, new_model, payment

import streamlof
from streamlof import Monitor

CARD, TERMINAL = ("card", "c0"), ("terminal", "t3")


def spree(day, size=150.0):
    return [payment(day + i / 32, terminal=f"t{i}", amount=size + 9 * i) for i in range(6)]


def in_order(*streams):
    return sorted((event for stream in streams for event in stream), key=lambda event: event["time"])


def told(notices):
    return [(notice.event, notice.incident.key) for notice in notices]


def replay(monitor, events, is_fraud, delay):
    """A day at a time, with every label that many days late."""
    days, notices = {}, []
    for event in events:
        days.setdefault(event["time"] // DAY, []).append(event)
    for day, today in days.items():
        settled = days.get(day - delay, [])
        monitor.learn_labels(settled, list(map(is_fraud, settled)))
        notices += monitor.detect_many(today).notices
    return notices


def watching(**settings):
    monitor = Monitor(new_model(), **settings)
    monitor.learn_many(honest())
    return monitor


@pytest.mark.parametrize("contamination", [None, 0.02])
def test_honest_payments_page_nobody(contamination):
    assert Monitor(new_model(contamination=contamination)).detect_many(honest(days=60)).notices == []


@pytest.mark.parametrize("delay", [1, 7])
def test_a_stolen_card_is_one_incident_even_once_its_labels_come(delay):
    frauds = spree(40.2)
    notices = replay(watching(), in_order(honest(30, 40, seed=1), frauds), frauds.__contains__, delay)
    assert told(notices) == [("opened", CARD), ("closed", CARD)]
    incident = notices[1].incident
    assert (incident.cause, incident.fields) == ("outlier", ("amount",))
    assert incident.summary.startswith("card c0: ")
    assert 40.2 * DAY <= incident.start <= incident.peak <= incident.end < 44 * DAY


@pytest.mark.parametrize("delay", [1, 7])
def test_a_compromised_terminal_is_one_incident(delay):
    def is_fraud(event):
        return event["terminal"] == "t3" and 40 < event["time"] / DAY < 60

    notices = replay(watching(), honest(30, 50, seed=1), is_fraud, delay)
    assert told(notices) == [("opened", TERMINAL), ("closed", TERMINAL)]
    assert notices[0].incident.summary.startswith("terminal t3: ")
    assert notices[0].time < (42 + delay) * DAY and notices[1].time < (64 + delay) * DAY
    assert notices[1].incident.rows > 50


def test_an_incident_covers_its_entity_and_ends_when_that_goes_quiet():
    monitor = watching()
    monitor.detect_many(spree(30))
    (incident,) = monitor.incidents
    assert incident.summary == "card c0: 6 unusual purchases in 4 hours"
    looked = monitor.detect_many([payment(30.2), payment(30.2, "c1")], learn=False)
    assert looked.in_incident.tolist() == [True, False]
    assert monitor.tick(40 * DAY) == []
    assert told(monitor.tick(50 * DAY)) == [("closed", CARD)]


@pytest.mark.parametrize(("key", "pages"), [(None, False), (CARD, False), (("card", "c1"), True)])
def test_a_muted_entity_does_not_page(key, pages):
    monitor = watching()
    monitor.mute(30 * DAY, 31 * DAY, key)
    assert bool(monitor.detect_many(spree(30)).notices) == pages


def test_direction_and_sensitivity_choose_what_pages():
    assert not watching(direction={"amount": "down"}).detect_many(spree(30)).notices
    assert watching(direction={"amount": "up"}).detect_many(spree(30)).notices
    first = [watching(sensitivity=s).detect_many(spree(30)).notices[0].row for s in (1, 0)]
    assert first[0] < first[1]


@pytest.mark.parametrize(("verdicts", "pages"), [(["normal"], False), (["normal", "fault"], True)])
def test_feedback_decides_whether_its_like_pages_again(verdicts, pages):
    monitor = watching()
    opened = monitor.detect_many(spree(30)).notices[0]
    for verdict in verdicts:
        monitor.feedback(opened.incident.id, verdict)
    assert told(monitor.tick(31 * DAY)) == [("closed", CARD)]
    assert bool(monitor.detect_many(in_order(honest(31, 20, seed=1), spree(50))).notices) == pages


def test_a_forgotten_card_leaves_no_incident_and_an_evicted_one_closes_it():
    monitor = watching()
    monitor.detect_many(spree(30))
    twin = streamlof.load(monitor.save())
    monitor.forget(CARD)
    assert monitor.incidents == monitor.closed_incidents == monitor.tick(31 * DAY) == []
    assert b"card c0" not in monitor.save()
    twin.tune(max_idle=DAY)
    assert told(twin.detect_many([payment(30.2 + i / 10, "c1") for i in range(20)]).notices) == [
        ("closed", CARD)
    ]


@pytest.mark.parametrize("settings", [{}, {"max_keys": 11}])
def test_notices_are_the_same_however_it_is_fed_or_stored(settings):
    single, batched = (Monitor(new_model(**settings), sensitivity=0.8) for _ in range(2))
    store, count = {}, 0
    for events, settled, verdicts in in_turns(eventful(0)):
        for monitor in single, batched:
            monitor.learn_labels(settled, verdicts)
        rows, batch = [single.detect_one(event) for event in events], batched.detect_many(events)
        assert [n._replace(row=row) for row, found in enumerate(rows) for n in found.notices] == batch.notices
        assert [found.in_incident for found in rows] == batch.in_incident.tolist()
        count += len(batch.notices)
        shared, changed, evicted = batched.checkpoint()
        store = {name: record for name, record in (store | changed).items() if name not in evicted}
        batched = streamlof.load(shared, store)
    assert count > 5
