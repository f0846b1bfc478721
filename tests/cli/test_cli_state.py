"""Resuming, retuning, and files that do not fit a saved model."""

import shutil
from pathlib import Path

import pytest

import streamlof

STATE = "--state", "model"


def test_state_resumes(score, readings, as_csv):
    flags = "--key", "site", "--gap", *STATE
    first = score(as_csv(readings[:130]), *flags).scores
    second = score(as_csv(readings[130:200]), *flags).scores
    third = score(as_csv(readings[200:]), *STATE).scores
    assert first + second + third == score(as_csv(readings), *flags[:3]).scores


def test_rows_that_were_given_before_are_pointed_out(score, readings, as_csv):
    score(as_csv(readings[:200]), *STATE)
    assert "learnt twice" not in score(as_csv(readings[200:]), *STATE).err
    assert "learnt twice" in score(as_csv(readings[200:]), *STATE).err


def test_no_learn(score, readings, as_csv, tmp_path):
    score(as_csv(readings[:200]), *STATE)
    saved = (tmp_path / "model").read_bytes()
    result = score(as_csv([row | {"y": 0} for row in readings[200:]]), *STATE, "--no-learn", "--label", "y")
    assert result.scores == streamlof.load(saved).score_many(readings[200:]).tolist()
    assert (tmp_path / "model").read_bytes() == saved


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--window 200", "window_size was 100, not 200"),
        ("--key site", "was StreamLOF, not PerKey"),
        ("--neighbors 5", "was StreamLOF, not LocalOutlierFactor"),
        ("--log flow --threshold 3", "log was []"),
    ],
)
def test_what_needs_new_learning_is_refused(score, readings, as_csv, tmp_path, flags, said):
    score(as_csv(readings), *STATE, "--window", 100)
    saved = (tmp_path / "model").read_bytes()
    refused = score(as_csv(readings), *STATE, *flags.split())
    assert refused.status == 2
    assert said in refused.err
    assert (tmp_path / "model").read_bytes() == saved


def test_a_file_that_is_no_model_is_left_alone(score, readings, as_csv, tmp_path):
    (tmp_path / "notes").write_text("not a model")
    assert score(as_csv(readings), "--state", "notes").status == 2
    assert (tmp_path / "notes").read_text() == "not a model"


@pytest.mark.parametrize(
    "made_with", ["", "--neighbors 7 --window 90 --contamination 0.1", "--key site --gap --log température"]
)
def test_a_threshold_alone_retunes(score, readings, as_csv, made_with):
    expected = score(as_csv(readings), *made_with.split()).scores[200:]
    score(as_csv(readings[:200]), *STATE, *made_with.split())
    tuned = score(as_csv(readings[200:201]), *STATE, "--threshold", 8, "--explain")
    later = score(as_csv(readings[201:]), *STATE, "--explain")
    assert tuned.scores + later.scores == expected
    assert {row["threshold"] for row in tuned.rows + later.rows} == {"8"}


def test_a_new_column_can_be_ignored(score, readings, as_csv):
    expected = score(as_csv(readings), "--ignore", "site").scores[200:]
    score(as_csv(readings[:200]), *STATE, "--ignore", "site")
    wider = [row | {"batch": index**2 % 17} for index, row in enumerate(readings)]
    tuned = score(as_csv(wider[200:250]), *STATE, "--ignore", "batch")
    assert tuned.scores + score(as_csv(wider[250:]), *STATE).scores == expected


@pytest.mark.parametrize("form", ["csv", "jsonl"])
@pytest.mark.parametrize("flags", [(), ("--no-learn",)])
def test_a_file_without_the_model_s_columns_is_refused(score, as_csv, as_jsonl, form, flags):
    write = as_csv if form == "csv" else as_jsonl
    score(as_csv([{"amount": 10 + n % 7, "qty": n % 3} for n in range(100)]), *STATE)
    for row, said in [
        ({"Amount": 9999999, "Qty": 1}, "'amount' (did you mean 'Amount'?), 'qty' (did you mean 'Qty'?)"),
        ({"amnt": 9999999, "qty": 1}, "'amount' (did you mean 'amnt'?)."),
        ({"x": 1, "y": 2}, "'amount', 'qty'. There are: x, y."),
    ]:
        refused = score(write([row]), *STATE, *flags, name=f"in.{form}")
        assert (refused.status, refused.out) == (2, "")
        assert f"lacks: {said}" in refused.message


def test_a_column_that_is_gone_can_be_dropped(score, readings, as_csv):
    score(as_csv(readings[:200]), *STATE)
    text = as_csv([{name: value for name, value in row.items() if name != "flow"} for row in readings[200:]])
    assert "lacks: 'flow'" in score(text, *STATE).message
    assert score(text, *STATE, "--ignore", "flow").rows[50]["is_outlier"] == "true"


def test_a_label_stays_out_of_the_features(score, readings, as_csv):
    rows = [row | {"y": index % 2} for index, row in enumerate(readings)]
    first = score(as_csv(rows[:200]), *STATE, "--label", "y").scores
    assert first + score(as_csv(rows[200:]), *STATE).scores == score(as_csv(readings)).scores


def test_the_state_remembers_units(score):
    watts = [900 + index * 37 % 200 for index in range(120)]
    first = score("power\n" + "".join(f"{w} W\n" for w in watts[:60]), *STATE).scores
    second = score("power\n" + "".join(f"{w / 1000} kW\n" for w in watts[60:]), *STATE).scores
    assert first + second == score("power\n" + "".join(f"{w}\n" for w in watts)).scores


def test_a_model_of_version_1_gains_a_monitor(score, as_csv, tmp_path):
    shutil.copy(Path(__file__).parents[1] / "fixtures/snapshots/v1-mature/lof.snapshot", tmp_path / "model")
    old = streamlof.load(tmp_path / "model")
    rows = [outlier.row for outlier in old.window_outliers(20)]
    result = score(as_csv(rows), *STATE, "--sensitivity", 0.8)
    assert result.scores == old.detect_many(rows).score.tolist()
    assert streamlof.load(tmp_path / "model").sensitivity == 0.8
