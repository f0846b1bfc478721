"""What each part of StreamLOF's recipe buys. Run: python benchmarks/ablation.py FOLDER [--telemetry FOLDER]

Each line switches one part off by its constant; `--set NAME=VALUE,...` tries other values instead. Constants
are compiled in, so this runs a copy of the package that reads them from memory, and is compiled just once.
"""

import argparse
import importlib.util
import re
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from alerts import WARM_UP, generated, mistakes
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score

PARTS = {
    "Nothing": "",
    "Guard": "GUARD_SHARE=1",
    "Incidents in the guard and the threshold": "INCIDENT=99",
    "LOF": "LOCAL_POWER=0",
    "Global factor": "LOCAL_POWER=1",
    "… its cap": "WIDEST=1e9",
    "Small k among clusters": "CLUSTER_EDGE=1e9",
    "Wider scales for wanderers": "WANDER=0",
    "Learnt resolutions": "HABIT=1e99",
    "Shape": "SHAPE=1e99",
    "… its clipping": "GLITCH=1e99",
    "Less carry and shape among many features": "SPARSE=1e9",
    "Spikes": "LEAST_SPIKE=1e99",
    "The threshold's lower limit": "NEAR=0",
    "… its upper limit": "FAR=1e9",
}
READER = """
import numpy as _np
from numba import types as _types
from streamlof.engine.jit.compiler import intrinsic as _intrinsic

VALUES = _np.array([{names}], float)


@_intrinsic
def value(_, index):
    def lower(context, builder, signature, args):
        start = context.get_constant(_types.intp, VALUES.ctypes.data)
        pointer = builder.inttoptr(start, context.get_value_type(_types.float64).as_pointer())
        return builder.load(builder.gep(pointer, [args[0]]))

    return _types.float64(_types.intp), lower
"""


def adjustable_copy(folder, names):
    """Import the package from a copy in which these constants are the items of `recipe.VALUES`."""
    package = shutil.copytree(Path(importlib.util.find_spec("streamlof").origin).parent, folder / "streamlof")
    constant = re.compile(rf"\brecipe\.({'|'.join(names)})\b")
    for path in (package / "engine").rglob("*.py"):
        source = path.read_text()
        if "engine.guarded import recipe" in source:
            path.write_text(constant.sub(lambda found: f"recipe.value({names.index(found[1])})", source))
    with (package / "engine" / "guarded" / "recipe.py").open("a") as recipe:
        recipe.write(READER.format(names=", ".join(names)))
    sys.path.insert(0, str(folder))
    return importlib.import_module("streamlof"), importlib.import_module("streamlof.engine.guarded.recipe")


def labelled(folder):
    return {path.stem: dict(np.load(path)) for path in sorted(folder.glob("*.npz"))} if folder else {}


def figures(detect, streams):
    """The mean ROC AUC, average precision and F1 of each group of streams whose names start alike."""
    groups = {}
    for name, stream in streams.items():
        found, y = detect(stream["X"]), stream["y"][WARM_UP:]
        score, flagged = found.score[WARM_UP:], found.is_outlier[WARM_UP:]
        row = roc_auc_score(y, score), average_precision_score(y, score), f1_score(y, flagged)
        groups.setdefault(name.split("_")[0], []).append(row)
    return [np.mean(rows, axis=0) for rows in groups.values()]


def main():
    parser = argparse.ArgumentParser(description="Switch off each part of StreamLOF's recipe in turn.")
    parser.add_argument("folder", type=Path, help="of .npz streams, as for accuracy.py")
    parser.add_argument("--telemetry", type=Path, help="a folder of streams to rank from their first row")
    parser.add_argument("--set", action="append", metavar="NAME=VALUE,...")
    options = parser.parse_args()
    parts = {"Nothing": ""} | {text: text for text in options.set} if options.set else PARTS
    changes = {part: dict(re.findall(r"(\w+)=([^,]+)", text)) for part, text in parts.items()}
    names = sorted({name for change in changes.values() for name in change})
    streams, telemetry, made = labelled(options.folder), labelled(options.telemetry), list(generated(0))
    groups = dict.fromkeys(name.split("_")[0] for name in streams)

    print(f"| Without | Constant | {' | '.join(groups)} | Telemetry | On generated streams |")
    print("|---" * (len(groups) + 4) + "|")
    with tempfile.TemporaryDirectory() as folder:
        streamlof, recipe = adjustable_copy(Path(folder), names)

        def detect(X):
            return streamlof.StreamLOF().detect_many(X)

        usual = mistakes(detect, made)
        for part, change in changes.items():
            recipe.VALUES[:] = [float(change.get(name, getattr(recipe, name))) for name in names]
            cells = [" / ".join(f"{figure:.3f}" for figure in group) for group in figures(detect, streams)]
            ranked = [average_precision_score(s["y"], detect(s["X"]).score) for s in telemetry.values()]
            worse = [
                f"{name} {usual[name]:.1%} → {share:.1%}"
                for name, share in mistakes(detect, made).items()
                if share > 1.5 * usual[name] + (0.002 if name.endswith("false") else 0.05)
            ]
            cells += [f"{np.mean(ranked):.3f}" if ranked else "", "; ".join(worse)]
            print(f"| {part} | {parts[part] and f'`{parts[part]}`'} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
