"""Repeat the WNaNG paper's experiment: NaturalNeighbors, with no setting, against four detectors over k.

    pip install '.[plot]' scikit-learn
    python examples/natural_neighbors --output pictures

Prints the results as Markdown tables, averaged over the seeds, and draws the first seed's.
"""

import argparse
from collections.abc import Iterable
from pathlib import Path

import figures
import numpy as np
from baselines import BASELINES
from labelled_sets import clean_windows, clump_set, generated_sets, real_sets
from measures import FACTORS, Result, fitted, flagged, measure

CLUMP = "Clump"


def print_table(title: str, header: list[str], rows: Iterable[list[str]]) -> None:
    print(f"\n{title}\n")
    for cells in [header, ["---"] * len(header), *rows]:
        print(f"| {' | '.join(cells)} |")


def print_means(title: str, header: list[str], table: dict[str, np.ndarray], averaged: list[str]) -> None:
    """`table` holds each set's figures, a row for each seed."""
    by_seed = np.mean([table[name] for name in averaged], axis=0)
    lines = {name: table[name].mean(axis=0) for name in averaged}
    lines |= {"Mean": by_seed.mean(axis=0), "Lowest seed": by_seed.min(axis=0)}
    lines |= {"Highest seed": by_seed.max(axis=0)}
    lines |= {f"{name} (not in the mean)": table[name].mean(axis=0) for name in table if name not in averaged}
    print_table(title, ["Set", *header], ([name, *(f"{x:.3f}" for x in row)] for name, row in lines.items()))


def print_ranking(results: dict[str, list[Result]]) -> None:
    eight = [name for name in results if name != CLUMP]
    means = {
        name: np.array([[*r.factor_auc.values(), *map(np.mean, r.baseline_auc.values())] for r in runs])
        for name, runs in results.items()
    }
    print_means("ROC AUC; a baseline's is its mean over k", [*FACTORS, *BASELINES], means, eight)
    best = np.mean([[list(map(max, r.baseline_auc.values())) for r in results[n]] for n in eight], (0, 1))
    print_table("Mean ROC AUC at each set's best k", list(BASELINES), [[f"{auc:.3f}" for auc in best]])


def print_cut(results: dict[str, list[Result]], generated: list[str], seeds: range) -> None:
    table = {name: np.array([[r.precision, r.recall, r.f1] for r in runs]) for name, runs in results.items()}
    print_means("window_outliers()", ["Precision", "Recall", "F1"], table, generated)
    windows = [clean_windows(seed) for seed in seeds]
    shares = {name: np.mean([flagged(fitted(each[name])) for each in windows]) for name in windows[0]}
    print_table("Clean windows", ["Window", "Flagged"], ([name, f"{x:.2%}"] for name, x in shares.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--output", type=Path, default=Path(), help="folder for the pictures (default: here)")
    parser.add_argument("--seeds", type=int, default=20, help="draws of each set (default: 20)")
    arguments = parser.parse_args()
    if arguments.seeds < 1:
        parser.error("--seeds must be at least 1")
    arguments.output.mkdir(parents=True, exist_ok=True)

    seeds, generated = range(arguments.seeds), generated_sets(0)
    results: dict[str, list[Result]] = {}
    for seed in seeds:
        for name, data in (generated_sets(seed) | real_sets(seed) | {CLUMP: clump_set(seed)}).items():
            results.setdefault(name, []).append(measure(data))
    print_ranking(results)
    print_cut(results, list(generated), seeds)

    print()
    for name, figure in {
        "sets": figures.sets_figure(generated),
        "auc": figures.auc_figure({name: runs[0] for name, runs in results.items()}),
        "window": figures.window_figure(generated["Bars and blobs"]),
    }.items():
        path = arguments.output / f"natural-neighbors-{name}.png"
        figures.save(figure, path)
        print(f"Wrote {path}")


if __name__ == "__main__":
    main()
