"""The kernels of Entities against a plain Python version, after every event."""

import random

import pytest
from naive_entities import NaiveEntities
from payments import KEYS, eventful, in_turns, new_model

pytestmark = pytest.mark.oracle


@pytest.mark.parametrize("labels", ["none", "all", "frauds", "shuffled"])
@pytest.mark.parametrize("seed", range(2))
def test_scores_match_the_plain_version(seed, labels):
    model, naive, rng = new_model(), NaiveEntities(KEYS), random.Random(seed)
    for events, settled, verdicts in in_turns(eventful(seed)):
        told = [
            pair
            for pair in zip(settled, verdicts, strict=True)
            if labels != "none" and (pair[1] or labels != "frauds")
        ]
        if labels == "shuffled":
            rng.shuffle(told)
        model.learn_labels([event for event, _ in told], [verdict for _, verdict in told])
        for event, verdict in told:
            naive.label(event, verdict)
        expected = [naive.detect(event) for event in events]
        assert model.detect_many(events).score.tolist() == pytest.approx(expected, rel=1e-8)
