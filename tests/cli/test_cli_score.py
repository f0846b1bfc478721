import subprocess
import sys

import numpy as np
import pytest
from sklearn import metrics

import streamlof
from streamlof.cli.labels import ranking_figures


@pytest.mark.parametrize(
    ("flags", "detector", "settings"),
    [
        ("", "StreamLOF", {}),
        (
            "--shingle 3 --memory 2000 --resolution flow=5",
            "StreamLOF",
            {"shingle": 3, "memory": 2000, "resolution": {"flow": 5}},
        ),
        ("--neighbors 7 --window 90", "LocalOutlierFactor", {"n_neighbors": 7, "window_size": 90}),
        (
            "--detector lof --metric chebyshev --threshold 1.2",
            "LocalOutlierFactor",
            {"metric": "chebyshev", "threshold": 1.2},
        ),
        ("--detector natural --contamination 0.1", "NaturalNeighbors", {"contamination": 0.1}),
        ("--factor nof", "NaturalNeighbors", {"factor": "nof"}),
    ],
)
def test_gives_the_library_s_results(score, readings, as_csv, flags, detector, settings):
    expected = getattr(streamlof, detector)(**settings).detect_many(readings)
    result = score(as_csv(readings), *flags.split())
    assert result.scores == expected.score.tolist()
    assert [row["is_outlier"] == "true" for row in result.rows] == expected.is_outlier.tolist()


def test_keys_and_roles(score, readings, as_csv):
    rows = [
        row | {"card": f"400000000000000000{index % 2}", "code": f"0{index % 3}"}
        for index, row in enumerate(readings)
    ]
    fields = streamlof.Fields(time="time", ignore=("site",), categorical=("code",), log=("température",))
    expected = streamlof.PerKey(
        streamlof.StreamLOF(window_duration=5 * 86400, fields=fields), "card"
    ).detect_many(rows)
    flags = "--key card --ignore site --categorical code --log température --window-duration 5d --explain"
    result = score(as_csv(rows), *flags.split())
    assert result.scores == expected.score.tolist()
    assert [row["model"] for row in result.rows] == expected.model.tolist()
    assert "Key: card" in result.message


def test_says_how_it_took_each_column(score, readings, as_csv):
    rows = [
        {"n": index, "order_id": f"o-{index}"} | row | {"empty": "", "is_fraud": int(index == 250)}
        for index, row in enumerate(readings)
    ]
    message = score(as_csv(rows)).message
    assert "Time: time Features: température, flow, is_fraud Categories: site Ids: order_id" in message
    assert "Left out: n (counter), empty (no values)" in message
    assert "'is_fraud' looks like a label" in message


def test_rows_come_out_as_they_went_in(score):
    lines = ['"a";score;note', '1,50;007;"x;""y"""', '2,0E1; 8 ;"two\r\nlines"', "3;9;=1+1"]
    result = score("\n".join(lines))
    assert result.out == "a;score;note;streamlof_score;is_outlier;error\n" + "".join(
        f"{line};0;false;\n" for line in lines[1:]
    )
    assert "named 'streamlof_score'" in result.err


@pytest.mark.parametrize(
    ("line", "reason", "kept"),
    [
        (b"2026-03-09 00:00:00,hot,1,Lyon", "température", "hot"),
        (b"2026-03-09 00:00:00,inf,1,Lyon", "température", "inf"),
        (b"2026-03-09 00:00:00,20", "2 fields where the header has 4", "20"),
        (b"2026-03-09 00:00:00,20,1,Lyon,more", "5 fields where the header has 4", "Lyon,more"),
        (b'2026-03-09 00:00:00,20,1,"Lyon', "a quote is opened and never closed", '"Lyon'),
        (b"2026-03-09 00:00:00,20,1,Z\xfcrich", "not utf-8 text", "Z\\xfcrich"),
        (b"Total,6000,180000,", "a totals row", "Total"),
    ],
)
def test_a_bad_row_is_marked_and_not_learnt(score, readings, as_csv, line, reason, kept):
    lines = as_csv(readings).encode().splitlines()
    result = score(b"\n".join([b"Title", *lines[:50], b"", *lines[50:120], line, *lines[120:]]))
    bad = result.rows[119]
    assert bad["error"].startswith("line 123: ")
    assert reason in bad["error"]
    assert (bad["score"], bad["is_outlier"]) == ("", "false")
    assert kept in bad.values()
    assert result.scores == score(as_csv(readings)).scores
    assert result.status == 1
    assert "1 bad row." in result.err


def test_alerts_only_with_reasons(score, readings, as_csv, as_jsonl):
    every = score(as_csv(readings), "--explain").rows
    assert score(as_csv(readings), "--explain", "--alerts-only").rows == [
        r for r in every if r["is_outlier"] == "true"
    ]
    assert "% température: 45.5, expected 2" in every[250]["reasons"].split(";")[0]
    reason = score(as_jsonl(readings), "--explain", name="in.jsonl").rows[250]["reasons"][0]
    assert (reason["feature"], reason["observed"]) == ("température", 45.5)


@pytest.mark.parametrize(
    ("yes", "no", "flags"), [(1, 0, ()), ("Anomaly", "normal", ()), (-1, 1, ("--positive", "-1"))]
)
def test_label(score, readings, as_csv, yes, no, flags):
    truth = np.isin(np.arange(300), [70, 180, 250])
    text = as_csv([row | {"truth": yes if hit else no} for row, hit in zip(readings, truth, strict=True)])
    result = score(text, "--label", "truth", *flags)
    assert result.scores == score(as_csv(readings)).scores
    flagged = [row["is_outlier"] == "true" for row in result.rows]
    precision, recall = metrics.precision_score(truth, flagged), metrics.recall_score(truth, flagged)
    assert (
        f"ROC AUC {metrics.roc_auc_score(truth, result.scores):.3f} "
        f"Average precision {metrics.average_precision_score(truth, result.scores):.3f} "
        f"Precision {precision:.3f} Recall {recall:.3f}"
    ) in result.message


def test_ranking_figures_with_ties():
    random = np.random.default_rng(0)
    truth = random.random(500) < 0.2
    scores = np.round(random.normal(truth, 1), 1)
    expected = metrics.roc_auc_score(truth, scores), metrics.average_precision_score(truth, scores)
    assert ranking_figures(np.sort(scores[truth]), np.sort(scores[~truth])) == pytest.approx(expected)


def test_label_with_one_class(score, readings, as_csv):
    result = score(as_csv([row | {"y": 0} for row in readings]), "--label", "y")
    assert "ROC AUC undefined" in result.err


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--features flwo", "--features: there is no column 'flwo'. Did you mean 'flow'?"),
        ("--key SITE", "Did you mean 'site'?"),
        ("--label zzz", "There are: time, température, flow, site."),
        ("--label site", "--positive"),
        ("--detector natural --neighbors 5", "--neighbors applies only to --detector lof"),
        ("--neighbors 5 --shingle 2", "--shingle applies only to --detector auto"),
        ("--neighbors 0", "--neighbors"),
        ("--threshold 2 --contamination 0.1", "contamination"),
        ("--log flow --ignore flow", "named in both"),
        ("--ignore température,flow,site -o out.csv", "No column is left as a feature"),
        ("--max-keys 5", "need --key"),
        ("--cyclic flow", "FIELD=NUMBER"),
        ("--window-duration soon", "not a duration"),
        ("--encoding klingon", "unknown"),
        ("--threshold 2 --threshold 3", "--threshold is given more than once"),
        ("-o a.csv --output=b.csv", "--output is given more than once"),
        ("--key site --key flow", "For a key of several fields: --key A,B"),
        ("--key site --entity flow", "--entity goes with neither"),
        ("--sheet 2", "--sheet does not apply to in.csv"),
        ("--pivot site", "tag=value"),
        ("--timezone Mars", "--timezone: 'Mars' is unknown"),
        ("--direction flwo=up", "--direction: there is no column 'flwo'"),
        ("--direction flow=left", "'up'"),
        ("--sensitivity 2", "from 0 to 1"),
        ("--sensitivity 1 --no-monitor", "--sensitivity applies only"),
        ("--mute tomorrow", "two ISO times"),
        ("--label-delay 7d", "--label-delay needs --label"),
        ("--incidents in.csv", "same file as the input"),
        ("-o out.xlsx", "workbooks are not written"),
        ("--no-learn", "--no-learn needs --state"),
        ("-o nowhere/out.csv", "cannot be written"),
        ("--state nowhere/model", "could not be saved"),
        ("-o .", "is a folder"),
        ("--format parquet", "not a whole Parquet file"),
    ],
)
def test_wrong_options(score, readings, as_csv, flags, said):
    result = score(as_csv(readings), *flags.split())
    assert (result.status, result.out) == (2, "")
    assert said in result.message


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("", "is empty"),
        ("\n \n", "has no rows"),
        (b"PK\x03\x04\x14", "Excel workbook"),
        ('{\n"a": 1\n}', "not JSON Lines"),
        pytest.param("a," * 10_001, "over 10,000 columns", id="wide"),
        pytest.param("a" * 17_000_000, "has a line of over", id="long"),
    ],
)
def test_input_that_is_no_table(score, content, said):
    result = score(content)
    assert result.status == 2
    assert said in result.err


def test_missing_file(cli):
    assert cli("score", "gone.csv") == (2, "", "Error: gone.csv: No such file or directory\n")


def test_names_cannot_drive_the_terminal(score):
    assert "\\x1b[2J[bold]a" in score("\x1b[2J[bold]a,b\n1,2\n").err


def test_too_many_features_are_refused_at_the_header(score):
    text = "".join(",".join(f"{prefix}{n}" for n in range(1001)) + "\n" for prefix in ("x", "1", "2"))
    refused = score(text)
    assert (refused.status, refused.out) == (2, "")
    assert "1,001 features, over the limit of 1,000. Choose among them with --features" in refused.message
    assert score(text, "--features", "x1,x2").status == 0


@pytest.mark.parametrize(("blank", "status"), [(3, 0), (400, 1)])
def test_rows_with_nothing_to_judge_are_reported(score, readings, as_csv, blank, status):
    result = score(as_csv(readings) + "2026-04-01 00:00:00,,,\n" * blank)
    assert result.status == status
    assert "Nothing to judge on line 302" in result.err
    assert f"{blank} rows had nothing to judge" in result.err
    assert result.scores[300:] == [0] * blank


def test_demo(cli):
    result = cli("demo")
    assert (result.status, result.out) == (0, "")
    assert "49,097 rows" in result.err
    assert "Top outliers" in result.err
    assert float(result.message.split("ROC AUC ")[1].split()[0]) > 0.9


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "streamlof.cli", "score", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "numba", "pyarrow", "river", "kafka", "jinja2"}
