"""Entities as the feature pipeline of a River classifier. Run: python examples/card_classifier.py

Signals describe the model as it stands, so take them before it learns the payment, and keep them until
the label comes.
"""

from collections import deque
from datetime import timedelta

from card_payments import FIELDS, card_payments
from river import linear_model, metrics, preprocessing

from streamlof import Entities, Fields, StreamLOF

LABEL_DELAY = timedelta(days=7)

model = Entities(StreamLOF(fields=Fields(time="time")), keys=["card", "terminal"])
classifier = preprocessing.StandardScaler() | linear_model.LogisticRegression()
ranking, waiting = metrics.RollingPRAUC(window_size=20_000), deque()

payments = card_payments(cards=300, terminals=300)
for payment, is_fraud in zip(payments.select(FIELDS).to_pylist(), payments["fraud"].to_pylist(), strict=True):
    while waiting and waiting[0][0]["time"] <= payment["time"] - LABEL_DELAY:
        settled, signals, verdict = waiting.popleft()
        model.learn_labels([settled], [verdict])
        classifier.learn_one(signals, verdict)
    signals = model.signals(payment)
    ranking.update(is_fraud, classifier.predict_proba_one(signals))
    model.learn_one(payment)
    waiting.append((payment, signals, is_fraud))

print(f"Average precision on the last 20,000 payments: {ranking.get():.2f}")
