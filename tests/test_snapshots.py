"""Snapshots continue with the same bits, refuse damage, and are written atomically."""

import hashlib
import math
import os
import pickle
import signal
import struct
import subprocess
import sys

import msgspec
import numpy as np
import pytest
from generated import DETECTORS, MAIN_DETECTORS, bits, payments

from streamlof import Fields, PerKey, SnapshotError, load, warm_up
from streamlof.engine import lifecycle

FIELDS = Fields(time="time", log="amount", cyclic={"time": "day"}, gap=True)
HEADER = struct.Struct("<10sHQ32s")  # as docs/snapshots.md has it


def trained(name, rows=150):
    model = (
        PerKey(DETECTORS["stream"](fields=FIELDS), "card")
        if name == "keyed"
        else DETECTORS[name](fields=FIELDS)
    )
    model.learn_many(payments(0, 300)[:rows])
    return model


def python(code, *arguments):
    return subprocess.run(
        [sys.executable, "-c", code, *arguments], capture_output=True, text=True, timeout=300
    )


CONTINUE = """
import pathlib, pickle, sys, streamlof
folder = pathlib.Path(sys.argv[1])
for name, events in pickle.loads((folder / "events").read_bytes()).items():
    print(*streamlof.load(folder / name).detect_many(events), sep="\\n")
"""


def test_another_process_continues_with_the_same_bits_and_compiles_nothing(tmp_path):
    rest, expected = {}, []
    for name in *DETECTORS, "keyed":
        for row in 0, 7, 150:
            model = trained(name, row)
            model.save(tmp_path / f"{name}{row}")
            rest[f"{name}{row}"] = payments(0, 300)[row : row + 100]
            expected += bits(model.detect_many(rest[f"{name}{row}"]))
    (tmp_path / "events").write_bytes(pickle.dumps(rest))
    warm_up()
    done = python(CONTINUE, tmp_path)
    assert done.stderr == "" and done.stdout.splitlines() == expected


@pytest.mark.parametrize("name", [*MAIN_DETECTORS, "keyed"])
def test_loading_gives_the_same_class_settings_and_bytes(name, tmp_path):
    model = trained(name)
    model.save(str(tmp_path / "model"))
    for source in tmp_path / "model", model.save(), memoryview(model.save()):
        again = load(source)
        assert (type(again), again.settings(), again.roles) == (type(model), model.settings(), model.roles)
        assert again.save() == model.save()


def test_every_truncation_and_every_altered_byte_is_refused():
    data = trained("lof", 3).save()
    for at in range(len(data)):
        with pytest.raises(SnapshotError, match="truncated"):
            load(data[:at])
        with pytest.raises(SnapshotError):
            load(data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :])
    with pytest.raises(SnapshotError, match="altered"):
        load(data + b"\n")


def test_a_newer_snapshot_and_another_kind_of_file_say_so():
    model = trained("lof", 3)
    with pytest.raises(SnapshotError, match=r"version 999.*newer streamlof"):
        load(model.save()[:10] + (999).to_bytes(2, "little") + model.save()[12:])
    with pytest.raises(SnapshotError, match="not a streamlof snapshot"):
        load(pickle.dumps(model))


def opened(data):
    return msgspec.msgpack.decode(data[HEADER.size :])


def sealed(record):
    body = msgspec.msgpack.encode(record)
    return HEADER.pack(b"STREAMLOF\n", 1, len(body), hashlib.sha256(body).digest()) + body


def edited(model, path, change):
    """A snapshot with right checksums, in whose shared record one item has been changed."""
    snapshot = opened(model.save())
    holder = shared = opened(snapshot["shared"])
    for step in path[:-1]:
        holder = holder[step]
    holder[path[-1]] = change(holder[path[-1]]) if callable(change) else change
    return sealed(snapshot | {"shared": sealed(shared)})


def word(position, layout, value):
    return lambda data: data[: 8 * position] + struct.pack(layout, value) + data[8 * position + 8 :]


PROGRESS, COLUMNS, LAST, ROWS, SCALES = (("model", part) for part in range(5))
AMOUNT = "schema", 0, 0
IMPOSSIBLE = {
    "an unknown class": (("settings", "class"), "Popen"),
    "an impossible setting": (("settings", "n_neighbors"), -1),
    "settings of the wrong type": (("settings", "fields"), 3),
    "more rows than the window holds": (("settings", "window_size"), 10),
    "a clock that is not a number": (("clock", 0), math.nan),
    "no columns": (("schema",), [[], [], 0]),
    "a field given twice": (("schema", 0), lambda fields: fields * 2),
    "a field past the columns": ((*AMOUNT, "column"), 99),
    "a field in another's column": ((*AMOUNT, "column"), 0),
    "an unknown role": ((*AMOUNT, "role"), "colour"),
    "a cycle without a period": ((*AMOUNT, "role"), "cyclic"),
    "a name that is not its number": (AMOUNT, lambda field: field | {"numbered": True}),
    "too few counters": (PROGRESS, lambda data: data[:-8]),
    "a negative counter": (PROGRESS, word(0, "<q", -1)),
    "a column past the stream's": (COLUMNS, word(0, "<q", 99)),
    "a negative column": (COLUMNS, word(0, "<q", -1)),
    "a short last row": (LAST, lambda data: data[:-8]),
    "part of a row": (ROWS, lambda data: data[:-8]),
    "part of a number": (ROWS, lambda data: data[:-1]),
    "a row with NaN": (ROWS, word(0, "<d", math.nan)),
    "an infinite row": (ROWS, word(0, "<d", math.inf)),
    "no scales": (SCALES, b""),
    "a negative scale": (SCALES, word(0, "<d", -1)),
    "text for an array": (ROWS, "rows"),
}


@pytest.mark.parametrize("case", IMPOSSIBLE)
def test_impossible_contents_never_reach_a_kernel(case, monkeypatch):
    model = trained("lof")
    assert edited(model, ROWS, lambda data: data) == model.save()
    monkeypatch.setitem(vars(lifecycle.restore), "call", lambda *_: pytest.fail("it reached the engine"))
    with pytest.raises(SnapshotError, match="not valid"):
        load(edited(model, *IMPOSSIBLE[case]))


@pytest.mark.oracle
@pytest.mark.parametrize("name", ["lof", "nof", "nanof", "stream"])
def test_a_model_with_any_number_changed_is_refused_or_scores_finitely(name):
    model, events, rng = trained(name), payments(0, 300)[150:165], np.random.default_rng(0)
    values = [("<q", n) for n in (0, 1, 59, 2**40, -1)] + [
        ("<d", x) for x in (-1, 1e-300, 1e149, 1e300, math.nan)
    ]
    accepted = 0
    for part, data in enumerate(opened(opened(model.save())["shared"])["model"]):
        for position in rng.permutation(len(data) // 8)[:18].tolist():
            for layout, value in values:
                try:
                    changed = load(edited(model, ("model", part), word(position, layout, value)))
                except SnapshotError:
                    continue
                accepted += 1
                assert np.isfinite(changed.detect_many(events).score).all(), (part, position, value)
    assert accepted


# The system stops the write once the file has 1,000 bytes: with a fatal signal, or else with an error.
SAVE_UNTIL_STOPPED = """
import resource, signal, sys, streamlof
model = streamlof.load(sys.argv[1])
model.learn_one({"amount": 1}, t="2026-03-02")
signal.signal(signal.SIGXFSZ, getattr(signal, sys.argv[2]))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
model.save(sys.argv[1])
"""


def test_a_kill_or_a_full_disk_during_save_leaves_the_earlier_snapshot_whole(tmp_path):
    model, path = trained("lof"), tmp_path / "model"
    model.save(path)
    warm_up()
    assert f"File too large: '{path}'" in python(SAVE_UNTIL_STOPPED, path, "SIG_IGN").stderr
    assert list(tmp_path.iterdir()) == [path]
    assert python(SAVE_UNTIL_STOPPED, path, "SIG_DFL").returncode == -signal.SIGXFSZ
    assert [partial.stat().st_size for partial in tmp_path.glob(".*.partial")] == [1000]
    assert path.read_bytes() == model.save()


def test_saving_keeps_a_link_and_the_files_permissions(tmp_path):
    model, target, link = trained("lof"), tmp_path / "target", tmp_path / "link"
    target.touch(0o600)
    link.symlink_to(target)
    model.save(link)
    assert link.is_symlink() and target.read_bytes() == model.save()
    assert target.stat().st_mode & 0o777 == 0o600


def test_saving_never_replaces_what_is_not_a_file(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(OSError, match="not a regular file"):
        trained("lof").save(tmp_path / "pipe")
    assert (tmp_path / "pipe").is_fifo()
