"""Made-up payments by card and terminal, with fraud as it comes: stolen cards and compromised terminals."""

import numpy as np
import pyarrow as pa

START = np.datetime64("2026-03-01", "s")
PAYMENTS_A_DAY = 2.5  # for each card, on average
REGULAR_TERMINALS, AT_REGULARS = 12, 0.85
STOLEN_A_DAY, COMPROMISED_A_DAY = 0.001, 0.0005  # shares of the cards, and of the terminals
FIELDS = ["time", "card", "terminal", "amount"]  # what a model may see
COMPROMISED_FRAUD = 0.8  # the share of a compromised terminal's payments that are fraud


def card_payments(seed: int = 0, cards: int = 1_000, terminals: int = 1_000, days: int = 60) -> pa.Table:
    """Payments in order of time: `time`, `card`, `terminal`, `amount`, then `fraud` and its `cause`.

    A thief makes 3 to 10 payments within hours, at about five times the card's usual amount. At a compromised
    terminal, for two to five weeks, most payments are fraud, and nothing about them shows it.
    """
    rng = np.random.default_rng(seed)
    usual, prices = rng.lognormal(3.2, 0.7, cards), rng.lognormal(0, 0.3, terminals)
    regulars = rng.integers(terminals, size=(cards, REGULAR_TERMINALS))

    count = round(cards * days * PAYMENTS_A_DAY)
    card = rng.choice(cards, count, p=rng.dirichlet(np.full(cards, 4.0)))
    regular = regulars[card, rng.integers(REGULAR_TERMINALS, size=count)]
    terminal = np.where(rng.random(count) < AT_REGULARS, regular, rng.integers(terminals, size=count))
    day = rng.integers(days, size=count) + rng.normal(14, 4, count) % 24 / 24
    cause = np.full(count, "", object)
    for compromised in rng.integers(terminals, size=round(terminals * days * COMPROMISED_A_DAY)):
        since = day - rng.uniform(0, days)
        during = (terminal == compromised) & (since > 0) & (since < rng.uniform(14, 35))
        cause[during & (rng.random(count) < COMPROMISED_FRAUD)] = "terminal"
    amount = usual[card] * prices[terminal] * rng.lognormal(0, 0.5, count)
    parts = [(day, card, terminal, amount, cause)]

    for stolen in rng.integers(cards, size=round(cards * days * STOLEN_A_DAY)):
        spree = rng.integers(3, 11)
        when = rng.uniform(0, days - 1) + rng.exponential(0.03, spree).cumsum()
        where, paid = rng.integers(terminals, size=spree), usual[stolen] * rng.lognormal(1.6, 0.5, spree)
        parts.append((when, [stolen] * spree, where, paid, ["card"] * spree))

    day, card, terminal, amount, cause = map(np.concatenate, zip(*parts, strict=True))
    columns = {"time": START + (day * 86_400).astype("timedelta64[s]"), "card": card, "terminal": terminal}
    return pa.table(columns | {"amount": amount.round(2), "fraud": cause != "", "cause": cause}).sort_by(
        "time"
    )


def days_of(payments: pa.Table) -> list[pa.Table]:
    """The payments, a day at a time."""
    dates = payments["time"].to_numpy().astype("datetime64[D]")
    _, starts, counts = np.unique(dates, return_index=True, return_counts=True)
    return [payments.slice(start, count) for start, count in zip(starts, counts, strict=True)]
