"""A fraud team's two months: a queue of alerts each day, and chargebacks a week late.

python examples/card_fraud.py
"""

import numpy as np
import pyarrow as pa
from card_payments import FIELDS, card_payments, days_of

from streamlof import Entities, Fields, StreamLOF

LABEL_DELAY, WARM_UP = 7, 21  # days
BUDGET = 0.01  # the share of payments that analysts can review


def review(days: list[pa.Table], labelled: bool) -> None:
    model = Entities(StreamLOF(fields=Fields(time="time"), contamination=BUDGET), keys=["card", "terminal"])
    found = []
    for today, payments in enumerate(days):
        if labelled and today >= LABEL_DELAY:
            settled = days[today - LABEL_DELAY]
            model.learn_labels(settled.select(FIELDS), settled["fraud"])
        found.append(model.detect_many(payments.select(FIELDS)))

    queues = [day.is_outlier for day in found[WARM_UP:]]
    flagged, cause = np.concatenate(queues), pa.concat_tables(days[WARM_UP:])["cause"].to_numpy()
    fewest, most = np.percentile([queue.sum() for queue in queues], [10, 90])
    print(f"  {fewest:.0f} to {most:.0f} alerts on most days")
    print(f"  {np.mean(cause[flagged] != ''):.0%} of alerts are fraud")
    print(f"  {flagged[cause == 'card'].mean():.0%} of payments with stolen cards are flagged")
    print(f"  {flagged[cause == 'terminal'].mean():.0%} of frauds at compromised terminals are flagged")
    top = sorted((alert for day in found[-3:] for alert in day), key=lambda alert: -alert.score)[:40]
    for reason in {
        alert.reasons[0].entity[0]: alert.reasons[0] for alert in top[::-1] if alert.reasons
    }.values():
        print(f"  For example, {reason}")


if __name__ == "__main__":
    days = days_of(card_payments())
    print("With no labels:")
    review(days, labelled=False)
    print("With labels a week late:")
    review(days, labelled=True)
