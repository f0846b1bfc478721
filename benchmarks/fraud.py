"""How well Entities ranks card fraud, and how fast.

    python benchmarks/fraud.py [--data FOLDER] [accuracy] [speed]

Accuracy is measured on the examples' own payments, and on `handbook.parquet` and `sparkov.parquet` if a
folder has them: tables in order of `time`, with `card`, `amount`, `fraud`, and `terminal` or `category`.
"""

import argparse
import functools
import gc
import sys
import time
from pathlib import Path

import numba
import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

from streamlof import Entities, Fields, PerKey, StreamLOF

sys.path.append(str(Path(__file__).parents[1] / "examples"))
from card_payments import FIELDS, card_payments

DAY = pd.Timedelta(days=1)
LABEL_DELAY, BATCH_SPAN, TOP_CARDS = 7 * DAY, "6h", 100
LABELS = {"No labels": (), "Frauds only": (1,), "All labels": (0, 1)}
BATCH_ROWS, MANY_CARDS = 10_000, 100_000


def detector():
    return StreamLOF(fields=Fields(time="time"))


def replay(table, keys, verdicts):
    """Each event's score, when those with one of these verdicts are labelled a week after they happen."""
    model, events = Entities(detector(), keys=keys), table[["time", "amount", *keys]]
    starts = np.flatnonzero(~table.time.dt.floor(BATCH_SPAN).duplicated())
    settled = table.time.searchsorted(table.time.iloc[starts].dt.floor(BATCH_SPAN) - LABEL_DELAY)
    fraud, scores = table.fraud.to_numpy(int), []
    for start, stop, first, last in zip(starts, [*starts[1:], None], [0, *settled], settled, strict=False):
        rows = first + np.flatnonzero(np.isin(fraud[first:last], verdicts))
        model.learn_labels(events.iloc[rows], fraud[rows])
        scores.append(model.detect_many(events.iloc[start:stop]).score)
    return np.concatenate(scores)


def handbook_week(table, last_day):
    """The Handbook's test set: a week, less each card with a fraud known since 20 days before its end."""
    day = table.time.dt.normalize()
    first_fraud = day[(table.fraud == 1) & (day >= last_day - 20 * DAY)].groupby(table.card).min()
    known = first_fraud.reindex(table.card).to_numpy() < (day - LABEL_DELAY).to_numpy()
    return day.between(last_day - 6 * DAY, last_day) & ~known


def card_precision(events):
    """The mean share of compromised cards among each day's top ones. A caught card leaves the queue."""
    caught, shares = [], []
    for _, day in events.groupby(events.time.dt.date):
        queue = (
            day[~day.card.isin(caught)].groupby("card")[["score", "fraud"]].max().nlargest(TOP_CARDS, "score")
        )
        caught += list(queue.index[queue.fraud == 1])
        shares.append(queue.fraud.mean())
    return np.mean(shares)


def average_precision(events):
    return average_precision_score(events.fraud, events.score)


def trials(folder):
    """Each table, its keys, and its figures: a name, the rows that count, and the measure."""
    table = card_payments(seed=1, cards=2_000, terminals=2_000).to_pandas()
    later = table.time >= table.time[0] + 30 * DAY
    yield table, ["card", "terminal"], [("The examples' payments, second month", later, average_precision)]
    if folder:
        table = pd.read_parquet(folder / "handbook.parquet")
        ends = [table.time.max().normalize() - 7 * DAY * back for back in (3, 2, 1, 0)]
        figures = [
            (f"Handbook, week to {end:%d %B}", handbook_week(table, end), average_precision) for end in ends
        ]
        yield (
            table,
            ["card", "terminal"],
            [*figures, ("… frauds in each day's top 100 cards", figures[-1][1], card_precision)],
        )
        table = pd.read_parquet(folder / "sparkov.parquet")
        halves = {"February to June": (2, 6), "July to December": (7, 12)}
        figures = [
            (f"Sparkov, {name}", table.time.dt.month.between(*months), average_precision)
            for name, months in halves.items()
        ]
        yield table, ["card", "category"], figures


def accuracy(folder):
    print("\n| Average precision | `PerKey` by card |", " | ".join(LABELS), "|\n|---|---|---|---|---|")
    for table, keys, figures in trials(folder):
        scores = [PerKey(detector(), "card").detect_many(table[["time", "amount", "card"]]).score]
        scores += [replay(table, keys, verdicts) for verdicts in LABELS.values()]
        for name, rows, measure in figures:
            print(
                f"| {name} |",
                *(f"{measure(table.assign(score=score)[rows]):.3f} |" for score in scores),
                flush=True,
            )


def events_a_second(work, table):
    start = time.perf_counter()
    for first in range(0, len(table), BATCH_ROWS):
        work(table.iloc[first : first + BATCH_ROWS])
    return len(table) / (time.perf_counter() - start)


def learn_labels(model, table):
    model.learn_labels(table[FIELDS], table.fraud)


def latencies(model, events):
    taken = []
    gc.collect()
    for event in events:
        start = time.perf_counter_ns()
        model.detect_one(event)
        taken.append(time.perf_counter_ns() - start)
    return np.percentile(taken, [50, 99]) / 1e3


def speed():
    numba.config.NUMBA_NUM_THREADS = 1
    print("\n| One core, two keys | Entities | `PerKey` by card alone |\n|---|---|---|")
    for cards, days in (2_000, 60), (MANY_CARDS, 4):
        table = card_payments(cards=cards, terminals=max(cards // 10, 1_000), days=days).to_pandas()
        events, rates, delays = table[FIELDS], [], []
        singles = events[-20_000:].to_dict("records")
        by_card = PerKey(StreamLOF(fields=Fields(time="time", ignore=["terminal"])), "card")
        entities = Entities(detector(), keys=["card", "terminal"])
        for model in by_card, entities:
            model.clone().detect_many(events[:100])
            rates.insert(0, f"{events_a_second(model.detect_many, events[:-20_000]):,.0f}")
            delays.insert(0, "{:.0f} / {:.0f}".format(*latencies(model, singles)))
        labels = events_a_second(functools.partial(learn_labels, entities), table[:200_000])
        print(
            f"| {cards:,} cards: `detect_many` of {BATCH_ROWS:,}, events a second |", " | ".join(rates), "|"
        )
        print("| … `detect_one`, median / 99th percentile, µs |", " | ".join(delays), "|")
        print(f"| … `learn_labels`, labels a second | {labels:,.0f} | |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Accuracy and speed of Entities.")
    parser.add_argument("parts", nargs="*", metavar="PART", help="accuracy or speed; both by default")
    parser.add_argument("--data", type=Path, help="a folder with handbook.parquet and sparkov.parquet")
    options = parser.parse_args()
    if unknown := set(options.parts) - {"accuracy", "speed"}:
        parser.error(f"there is no part called {unknown.pop()!r}")
    if options.parts != ["speed"]:
        accuracy(options.data)
    if options.parts != ["accuracy"]:
        speed()
