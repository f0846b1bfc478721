"""streamlof among River's parts, on the Shuttle sensor stream that River ships.

python examples/river_pipeline.py
"""

from river import anomaly, datasets, evaluate, metrics, preprocessing

from streamlof import LocalOutlierFactor, StreamLOF

ROWS = 10_000

# Textbook LOF needs a scaler, and the filter keeps the rows it flags out of the window.
textbook = preprocessing.StandardScaler() | anomaly.QuantileFilter(LocalOutlierFactor(), q=0.9)
report = metrics.F1()
for x, is_fault in datasets.Shuttle().take(ROWS):
    report.update(is_fault, textbook["QuantileFilter"].classify(textbook.score_one(x)))
    textbook.learn_one(x)
print("Scaler, filter and LocalOutlierFactor:", report)

# StreamLOF needs neither.
ranking = metrics.RollingPRAUC(window_size=ROWS)
print("StreamLOF:", evaluate.progressive_val_score(datasets.Shuttle().take(ROWS), StreamLOF(), ranking))
