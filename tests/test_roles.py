"""Roles follow the weight of evidence, and fields that are hardly seen give their places back."""

import contextlib
import warnings

import numpy as np
import pandas as pd
import pytest
from generated import bits, random_cuts

from streamlof import BadRow, Fields, LocalOutlierFactor, PerKey, StreamLOF, load


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def refused(model, rows):
    return np.flatnonzero(np.isnan(model.detect_many(rows, errors="mark").score)).tolist()


def readings(rng, count, **more):
    return [{"temp": temp, "flow": flow, **more} for temp, flow in rng.normal(20, 1, (count, 2)).tolist()]


def sees_a_spike(model, **more):
    found = model.detect_one({"temp": 9000, "flow": 20, **more})
    return (
        found.is_outlier
        and found.reasons[0].feature == "temp"
        and isinstance(found.reasons[0].expected, float)
    )


def purchases(count, cards=3, **more):
    return [{"card": i % cards, "shop": "fuel", "amount": 10 + i % 7, **more} for i in range(count)]


@pytest.mark.parametrize(("build", "lost"), [(StreamLOF, 2), (lambda: PerKey(StreamLOF(), "card"), 0)])
def test_a_shop_called_76_does_not_make_shops_numbers(build, lost):
    model = build()
    assert len(refused(model, [{"card": 9, "shop": "76", "amount": 5}, *purchases(300)])) == lost
    assert model.roles["shop"] == "category"
    assert (
        refused(model, [{"card": card, "shop": shop, "amount": 9} for card in (0, 7) for shop in (76, "a")])
        == []
    )


def test_a_sparse_field_is_weighed_by_its_own_values():
    rows = [{"x": i % 7, "shop": None if i % 50 else "fuel" if i else "76"} for i in range(1000)]
    assert refused(StreamLOF(), rows) == [50, 100]


@pytest.mark.parametrize("errors", [1, 10, 50, 5000])
def test_a_sensor_that_opens_with_errors_is_a_number(errors, rng):
    model = StreamLOF()
    assert refused(model, readings(rng, errors, temp="ERR") + readings(rng, 1500)) == []
    assert model.roles["temp"] == "number" and sees_a_spike(model)
    assert refused(model, readings(rng, 1, temp="ERR")) == [0]


def test_an_outage_is_bad_rows_and_keeps_the_scale(rng):
    model = StreamLOF()
    model.learn_many(readings(rng, 1000))
    assert len(refused(model, readings(rng, 900, temp="ERR"))) == 900
    assert model.roles["temp"] == "number" and sees_a_spike(model)


@pytest.mark.parametrize(
    "call", [lambda m, x: m.learn_one(x), lambda m, x: m.learn_many([{"shop": 5}, x, x])]
)
def test_a_row_that_raises_counts_as_evidence(call):
    model, raised = StreamLOF(), 0
    model.learn_many([{"shop": 76}] * 4)
    while model.roles["shop"] == "number":
        with pytest.raises(BadRow, match="not a number"):
            call(model, {"shop": "fuel"})
        raised, model = raised + 1, load(model.save())
    assert raised == 5


def test_codes_that_mix_numbers_and_words_are_categories(rng):
    seats = [f"{n}A" if rng.random() < 0.3 else str(n) for n in rng.integers(1, 40, 3000)]
    for model in StreamLOF(), PerKey(StreamLOF(), "card"):
        lost = refused(model, [{"card": i % 400, "seat": seat, "x": i % 7} for i, seat in enumerate(seats)])
        assert len(lost) <= 30 and model.roles["seat"] == "category"


def test_a_numbered_shop_among_others_costs_no_card_a_row(rng):
    shops = ["fuel", *rng.choice(["fuel", "food", "76", "711"], 6000).tolist()]
    rows = [{"card": int(rng.integers(150)), "shop": shop, "x": rng.normal()} for shop in shops]
    assert refused(PerKey(StreamLOF(), "card"), purchases(30) + rows) == []


@pytest.mark.parametrize("tags", ["door temp power", "temp power door", "door gate temp"])
def test_keys_that_disagree_keep_their_own_roles(tags, rng):
    def value(tag):
        return (
            str(rng.choice(["open", "closed"])) if tag in ("door", "gate") else f"{rng.normal(21, 0.3):.2f}"
        )

    model = PerKey(StreamLOF(), "tag")
    assert refused(model, [{"tag": tag, "value": value(tag)} for tag in tags.split() * 300]) == []
    odd = model.detect_one({"tag": "temp", "value": "29"})
    assert odd.is_outlier and odd.reasons[0][::2] == ("value", 29.0)
    assert model.detect_one({"tag": "door", "value": "jammed"}).reasons[0].observed == "jammed"
    assert refused(model, [{"tag": "temp", "value": "open"}, {"tag": "window", "value": "open"}]) == [0]


def test_a_new_keys_word_among_settled_numbers_is_bad_until_it_insists():
    model = PerKey(StreamLOF(), "card")
    model.learn_many(purchases(300, cards=50))
    assert refused(model, [{"card": "door", "amount": "open"}] * 5) == [0, 1]
    assert refused(model, [{"card": 1, "amount": "open"}, {"card": "new", "amount": "open"}]) == [0, 1]


@pytest.mark.parametrize("after", ["noise", "whole", "steady"])
def test_a_sensor_that_warms_up_by_ones_is_not_a_counter_for_long(after, rng):
    later = readings(rng, 1500)
    for row in later:
        row["temp"] = {"noise": row["temp"], "whole": round(row["temp"]), "steady": 20}[after]
    model = StreamLOF(fields=Fields(skip_counters=True))
    model.learn_many([row | {"temp": 5 + i} for i, row in enumerate(readings(rng, 15))])
    assert model.roles["temp"] == "counter"
    model.learn_many(later)
    assert model.roles["temp"] == "number" and sees_a_spike(model)


def test_a_counter_may_skip_and_start_again(rng):
    numbers = [*range(100), *range(150, 900, 3), *range(300)]
    model = StreamLOF(fields=Fields(skip_counters=True))
    model.learn_many(pd.DataFrame({"n": numbers, "x": rng.normal(size=len(numbers))}))
    assert model.roles["n"] == "counter"


@pytest.mark.parametrize(
    ("name", "first", "usual", "role"),
    [
        ("x", "2026-03-01", 1.5, "number"),
        ("x", [], "web", "category"),
        ("x", "none yet", ["web"], "list"),
        ("x", 0, "2026-03-01T10:00", "time"),
        ("timestamp", 0, 1.8e9, "time"),
    ],
)
def test_a_first_value_of_another_kind_is_outvoted(name, first, usual, role):
    model = StreamLOF()
    assert len(refused(model, [{name: usual if i else first, "y": i % 7} for i in range(50)])) <= 3
    assert model.roles[name] == role


def test_lists_are_left_out_unless_they_are_named():
    rows = purchases(50, tags=["web"], blob=b"\x00")
    model = StreamLOF()
    assert bits(model.detect_many(rows)) == bits(StreamLOF().detect_many(purchases(50)))
    assert model.roles["tags"] == model.roles["blob"] == "list"
    with pytest.raises(BadRow, match="'tags': a list is no feature"):
        StreamLOF(fields=Fields(features="tags")).learn_many(rows)


def test_spaces_and_the_form_of_an_accent_make_no_other_category_or_key():
    def found(shop, card):
        rows = [{"card": "é", "shop": "café", "x": i % 7} for i in range(40)]
        model = PerKey(StreamLOF(), "card")
        return bits(model.detect_many([*rows, {"card": card, "shop": shop, "x": 1}])), model.keys

    assert found(" cafe\u0301 ", "e\u0301\t") == found("café", "é")


def columns_of(model):
    return model._stream.intake.schema.width


@pytest.mark.parametrize("place", [0, 200])
def test_one_very_wide_event_spends_no_budget(place):
    rows = purchases(400)
    rows.insert(place, {"card": 9, "amount": 1, "debug": {f"f{i}": 1 for i in range(998)}})
    model = PerKey(StreamLOF(), "card")
    assert refused(model, rows + purchases(10, land="GB", fee=1)) == []
    assert (model.roles["land"], model.roles["debug.f1"], columns_of(model)) == ("category", "rare", 4)


def test_names_that_each_last_a_few_rows_take_few_columns(rng):
    model = StreamLOF()
    model.learn_many([{"x": rng.normal(), f"visit{i // 4}": i % 4} for i in range(600)])
    assert columns_of(model) <= 18


def test_a_new_name_in_every_row_takes_few_columns_and_bounded_memory(rng):
    model, widest = StreamLOF(), 0
    for start in range(0, 6000, 50):
        model.learn_many([{"x": rng.normal(), "items": {f"sku{start + i}": 1}} for i in range(50)])
        widest = max(widest, columns_of(model))
    assert widest <= 20 and columns_of(model) == 1 and len(model.roles) <= 2001


def test_fields_that_have_stopped_make_way_for_new_ones():
    model = LocalOutlierFactor(2, 5)
    for prefix in "ab":
        model.learn_many([{f"{prefix}{j}": float(i * j % 7) for j in range(900)} for i in range(40)])
    assert {role for name, role in model.roles.items() if name[0] == "b"} == {"number"}


def test_a_field_that_comes_seldom_but_steadily_keeps_its_column():
    model = StreamLOF()
    model.learn_many([{"x": i % 7} | ({} if i % 400 else {"code": i}) for i in range(5000)])
    assert model.roles["code"] in ("number", "total")


def test_a_named_feature_that_never_comes_is_warned_of_once():
    for learn in StreamLOF.learn_many, lambda model, rows: [model.learn_one(x) for x in rows]:
        with warnings.catch_warnings(record=True) as said:
            warnings.simplefilter("always")
            learn(StreamLOF(fields=Fields(features=["ammount", "shop"])), purchases(300))
        assert [str(w.message).startswith("the feature 'ammount'") for w in said] == [True]
        assert "did you mean 'amount'" in str(said[0].message) and said[0].filename == __file__


def unruly_events(rng, count):
    """Keys come and go, and disagree; clocks jump; fields stray in, count and stop counting."""
    events, now = [], 1.8e9
    for i in range(count):
        now += rng.choice([1, 2, 5000], p=[0.6, 0.395, 0.005])
        key = int(rng.integers(12) if rng.random() < 0.9 else rng.integers(1000))
        texty = (key % 3 == 0) != (rng.random() < 0.02) != (key == 1 and i > count // 2)
        x = {"key": key, "t": now + rng.choice([0, 3e6, -1.8e9], p=[0.97, 0.02, 0.01]), "x": rng.normal()}
        x |= {
            "n": i if i < count // 2 else int(rng.integers(9)),
            "shop": str(rng.choice(["a", "b", "76"], p=[0.6, 0.39, 0.01])),
        }
        if i < count // 4 or i > 3 * count // 4:
            x["value"] = str(rng.choice(["on", "off"])) if texty else round(rng.normal(), 2)
        if rng.random() < 0.03:
            x = {"key": key, "t": now} if rng.random() < 0.3 else x | {f"stray{rng.integers(30)}": 1.0}
        events.append(x)
    return events


@pytest.mark.oracle
@pytest.mark.parametrize("seed", range(8))
def test_unruly_rows_in_any_batches_equal_the_loop(seed):
    rng = np.random.default_rng(seed)
    events, fields = unruly_events(rng, 900), Fields(time="t", gap=seed > 5, skip_counters=True)
    kind = StreamLOF if seed % 4 > 1 else lambda **settings: LocalOutlierFactor(3, **settings)
    lone = kind(window_size=40, window_duration=400, contamination=0.1, fields=fields)
    lone = PerKey(lone, "key", max_keys=10, max_idle=3000) if seed % 2 else lone
    expected = []
    for x in events:
        with contextlib.suppress(BadRow):
            expected.append(repr(lone.detect_one(x)))
    for form in list, lambda rows: pd.DataFrame(rows, dtype=object):
        model, found = lone.clone(), []
        for cut in random_cuts(rng, len(events)):
            before = model.clone(include_attributes=True)
            found += bits(model.detect_many(form(events[cut]), errors="mark"))
            with contextlib.suppress(BadRow):
                before.learn_many(form(events[cut]))
                assert before.save() == model.save()
            model = load(model.save()) if rng.random() < 0.5 else model
        assert [row for row in found if "score=nan" not in row] == expected
        assert model.save() == lone.save()


@pytest.mark.parametrize("seed", range(4))
def test_a_batch_that_raises_is_undone(seed):
    events = unruly_events(np.random.default_rng(seed), 600)
    model = PerKey(StreamLOF(fields=Fields(time="t", skip_counters=True)), "key", max_keys=8, max_idle=3000)
    model.detect_many(events[:300], errors="mark")
    shared, store, _ = model.checkpoint()
    twin = load(shared, store)
    good = [
        {name: x[name] for name in ("key", "x", "shop") if name in x} | {"t": model.now + 9 * i, f"f{i}": 1}
        for i, x in enumerate(events[300:])
    ]
    with pytest.raises(BadRow, match="row 300"):
        model.learn_many([*good, {"key": 1}])
    assert model.save() == twin.save()
    assert bits(model.detect_many(events[300:], errors="mark")) == bits(
        twin.detect_many(events[300:], errors="mark")
    )
    shared, changed, evicted = model.checkpoint()
    assert (
        load(shared, {k: v for k, v in (store | changed).items() if k not in evicted}).save() == twin.save()
    )
