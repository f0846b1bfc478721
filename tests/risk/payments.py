"""Small streams of payments for the tests of Entities. Times are seconds from the start."""

import random

from streamlof import Entities, Fields, StreamLOF

HOUR, DAY = 3_600, 86_400
KEYS = ["card", "terminal"]


def new_model(keys=KEYS, max_keys=100_000, max_idle=None, **settings):
    detector = StreamLOF(fields=Fields(time="time"), **settings)
    return Entities(detector, keys=keys, max_keys=max_keys, max_idle=max_idle)


def payment(day, card="c0", terminal="t0", amount=20.0, **more):
    return {"time": day * DAY, "card": card, "terminal": terminal, "amount": amount, **more}


def honest(start=0, days=30, cards=20, terminals=20, seed=0):
    """Four payments a day by each card. Card 0 spends about 20, and the last about ten times that."""
    rng, count, payments = random.Random(seed), days * cards * 4, []
    for number in range(count):
        card = rng.randrange(cards)
        amount = round(20 * 10 ** (card / cards) * rng.lognormvariate(0, 0.3), 2)
        payments.append(
            payment(start + days * number / count, f"c{card}", f"t{rng.randrange(terminals)}", amount)
        )
    return payments


def eventful(seed, days=24):
    """Raw payments and their labels, with sprees, a compromised terminal, a category, refunds and gaps."""
    rng = random.Random(seed)
    labelled = [
        (p, p["terminal"] == "t1" and 5 < p["time"] / DAY < 15) for p in honest(0, days, 12, 15, seed)
    ]
    for _ in range(6):
        start, card, size = rng.uniform(2, days - 1), f"c{rng.randrange(4)}", rng.choice([0.5, 400, 900])
        for step in range(rng.randint(1, 6)):
            amount = round(size * rng.uniform(0.8, 1.2), 2)
            labelled.append((payment(start + step / 30, card, f"t{rng.randrange(15)}", amount), True))
    for event, is_fraud in labelled:
        event["channel"] = rng.choices(["shop", "web"], [1, 5] if is_fraud else [5, 1])[0]
        event["items"] = rng.uniform(1, 5)
        if rng.random() < 0.01:
            event["amount"] *= -1
        if rng.random() < 0.1:
            event[rng.choice(["terminal", "items", "channel"])] = None
    return sorted(labelled, key=lambda pair: pair[0]["time"])


def in_turns(labelled, size=40, delay=3):
    """Batches of events, each with the events and labels of an earlier one."""
    batches = [labelled[start : start + size] for start in range(0, len(labelled), size)]
    for batch, settled in zip(batches, [[]] * delay + batches, strict=False):
        yield [event for event, _ in batch], [event for event, _ in settled], [label for _, label in settled]
