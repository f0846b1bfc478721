"""The card examples run as a user would run them, and show what they say they show."""

import re
import subprocess
import sys
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"


def output_of(name):
    return subprocess.check_output([sys.executable, EXAMPLES / name], text=True)


def test_runs_give_stolen_cards_away_and_labels_compromised_terminals():
    printed = output_of("card_fraud.py")
    cards = list(map(int, re.findall(r"(\d+)% of payments with stolen", printed)))
    terminals = list(map(int, re.findall(r"(\d+)% of frauds at compromised", printed)))
    assert min(cards) >= 65
    assert terminals[0] <= 5 < 40 <= terminals[1]
    assert re.search(r"card \d+: \d+ unusual purchases in", printed)
    assert re.search(r"terminal \d+: \d+ of its last \d+ labelled", printed)


def test_a_classifier_learns_from_the_signals():
    assert float(output_of("card_classifier.py").split()[-1]) >= 0.3
