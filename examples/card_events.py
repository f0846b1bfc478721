"""Made-up card purchases with a few frauds among them.

    python examples/card_events.py --count 5
    python examples/card_events.py --bootstrap-servers localhost:9092 --topic events

The first prints JSON lines. The second feeds a Kafka topic, keyed by card, until it is stopped.
"""

import argparse
import itertools
import json
import random
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

MERCHANTS = ["grocery", "fuel", "cafe", "transport", "pharmacy", "restaurant", "clothes", "online"]
START = datetime(2026, 3, 1, tzinfo=UTC)
PURCHASES_A_DAY = 4  # for each card, on average
REPEATED_PRICES = 0.2
MISSING_VALUES = 0.02


@dataclass
class Card:
    name: str
    usual_amount: float
    regular_prices: list[float]
    merchants: list[str]
    lat: float
    lon: float


def card_events(
    seed: int = 0, cards: int = 300, fraud_rate: float = 0.005
) -> Iterator[tuple[dict[str, Any], bool]]:
    """Yield `(event, is_fraud)` without end, in order of time. A seed always gives the same stream.

    A fraud is 15 to 60 times its card's usual amount, which for another card may be an ordinary price.
    """
    rng = random.Random(seed)
    holders = [_new_card(f"c{number}", rng) for number in range(cards)]
    now = START
    for number in itertools.count():
        now += timedelta(days=rng.expovariate(cards * PURCHASES_A_DAY))
        card = rng.choice(holders)
        is_fraud = rng.random() < fraud_rate
        if is_fraud:
            amount = card.usual_amount * rng.uniform(15, 60)
        elif rng.random() < REPEATED_PRICES:
            amount = rng.choice(card.regular_prices)
        else:
            amount = card.usual_amount * rng.lognormvariate(0, 0.5)
        details: dict[str, Any] = {
            "amount": round(amount, 2),
            "merchant": rng.choices(card.merchants, weights=[8, 4, 2, 1])[0],
            "lat": round(rng.gauss(card.lat, 0.05), 4),
            "lon": round(rng.gauss(card.lon, 0.05), 4),
        }
        for name in details:
            # A fraud keeps its amount: without it nothing would set the event apart.
            if rng.random() < MISSING_VALUES and not (is_fraud and name == "amount"):
                details[name] = None
        yield (
            {"id": f"t-{number}", "time": f"{now:%Y-%m-%dT%H:%M:%SZ}", "card": card.name, **details},
            is_fraud,
        )


def _new_card(name: str, rng: random.Random) -> Card:
    usual = rng.lognormvariate(3.2, 0.9)
    prices = [usual * rng.lognormvariate(0, 0.4) for _ in range(3)]
    return Card(name, usual, prices, rng.sample(MERCHANTS, 4), rng.uniform(43, 54), rng.uniform(-3, 16))


def feed_topic(events: Iterator[dict[str, Any]], servers: str, topic: str, rate: float) -> None:
    from kafka import KafkaProducer

    with KafkaProducer(bootstrap_servers=servers.split(","), linger_ms=10) as producer:
        began = time.monotonic()
        for sent, event in enumerate(events):
            time.sleep(max(0.0, began + sent / rate - time.monotonic()))
            producer.send(topic, json.dumps(event).encode(), key=event["card"].encode())


def main() -> None:
    parser = argparse.ArgumentParser(description="Generate card purchases with a few frauds among them.")
    parser.add_argument("--count", type=int, help="stop after this many events")
    parser.add_argument("--cards", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--bootstrap-servers", help="send to Kafka instead of printing")
    parser.add_argument("--topic", default="events")
    parser.add_argument("--rate", type=float, default=500, help="events a second sent to Kafka")
    options = parser.parse_args()

    labelled = itertools.islice(card_events(options.seed, options.cards), options.count)
    events = (event for event, _ in labelled)
    if options.bootstrap_servers:
        feed_topic(events, options.bootstrap_servers, options.topic, options.rate)
    else:
        for event in events:
            print(json.dumps(event))


if __name__ == "__main__":
    main()
