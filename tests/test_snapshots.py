"""Snapshots continue with the same bits, refuse damage, and are written atomically."""

import math
import os
import pickle
import signal
import subprocess
import sys

import msgspec
import numpy as np
import pytest
from generated import DETECTORS, MAIN_DETECTORS, bits, payments

from streamlof import Fields, PerKey, SnapshotError, load, warm_up
from streamlof.engine import lifecycle
from streamlof.state.envelope import seal, unseal

FIELDS = Fields(time="time", log="amount", cyclic={"time": "day"}, gap=True)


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
    return unseal(data)[1]


def edited(model, path, change):
    """A snapshot with right checksums, in whose shared record one item has been changed."""
    snapshot = opened(model.save())
    holder = shared = opened(snapshot["shared"])
    for step in path[:-1]:
        holder = holder[step]
    holder[path[-1]] = change(holder[path[-1]]) if callable(change) else change
    return seal(snapshot | {"shared": seal(shared)})


def item(position, value, name=None):
    def change(array):
        array = array.copy()
        (array if name is None else array[name])[position] = value
        return array

    return change


READ, SCORE = ("sections", "read"), ("common", 0, "score")
SCHEMA, ROWS, COLUMNS = (*READ, "schema"), (*SCORE, "rows"), (*SCORE, "columns")
AMOUNT = *SCHEMA, "fields", "amount"
IMPOSSIBLE = {
    "an unknown class": (("settings", "class"), "Popen"),
    "a function for a class": (("settings", "class"), "warm_up"),
    "an impossible setting": (("settings", "n_neighbors"), -1),
    "settings of the wrong type": (("settings", "fields"), 3),
    "more rows than the window holds": (("settings", "window_size"), 10),
    "a clock that is not a number": ((*READ, "clock", "now"), math.nan),
    "no fields": (SCHEMA, {}),
    "no tables": ((*READ, "tables"), []),
    "a field under another name": ((*AMOUNT, "name"), "items"),
    "a field past the columns": ((*AMOUNT, "id"), 99),
    "a field in another's column": ((*AMOUNT, "id"), 0),
    "an unknown role": ((*AMOUNT, "role"), "colour"),
    "a cycle without a period": ((*AMOUNT, "role"), "cyclic"),
    "a name that is not its number": (AMOUNT, lambda field: field | {"numbered": True}),
    "a counter of another type": ((*SCORE, "learnt"), 1.5),
    "a negative counter": ((*SCORE, "learnt"), -1),
    "a column given twice": (COLUMNS, item(slice(2), 1, "id")),
    "a negative column": (COLUMNS, item(0, -1, "id")),
    "a short last row": ((*SCORE, "last"), lambda array: array[:-1]),
    "part of a row": (ROWS, lambda array: array[:-1]),
    "rows of another type": (ROWS, lambda array: array.astype(np.float32)),
    "part of a number": (ROWS, msgspec.msgpack.Ext(1, b"f8\n123")),
    "an array of objects": (ROWS, msgspec.msgpack.Ext(1, b"O\n12345678")),
    "a row with NaN": (ROWS, item(0, math.nan)),
    "an infinite row": (ROWS, item(0, math.inf)),
    "no scales": ((*SCORE, "weights"), np.zeros(0)),
    "a negative scale": ((*SCORE, "weights"), item(0, -1)),
    "text for an array": (ROWS, "rows"),
}


@pytest.mark.parametrize("case", IMPOSSIBLE)
def test_impossible_contents_never_reach_a_kernel(case, monkeypatch):
    model = trained("lof")
    assert load(edited(model, ROWS, lambda data: data)).save() == model.save()
    if IMPOSSIBLE[case][0][:3] == SCORE:
        monkeypatch.setitem(vars(lifecycle.restore), "call", lambda *_: pytest.fail("it reached the engine"))
    with pytest.raises(SnapshotError, match="not valid"):
        load(edited(model, *IMPOSSIBLE[case]))


def test_state_is_copied_by_name():
    """Their order is free, unknown names are passed over, and absent ones take their defaults."""
    model = trained("lof")

    def shuffle(section):
        names = section["columns"].dtype.names[::-1]
        columns = np.zeros(
            len(section["columns"]), [("later", "f8"), *((n, section["columns"].dtype[n]) for n in names)]
        )
        for name in names:
            columns[name] = section["columns"][name]
        assert section.pop("usual") == 0
        return dict(reversed(section.items())) | {"columns": columns, "later": 3}

    assert load(edited(model, SCORE, shuffle)).save() == model.save()
    with pytest.raises(SnapshotError, match=r"'score' section.*newer streamlof"):
        load(edited(model, (*SCORE, "version"), 99))


def every_change(section, rng):
    wholes, floats = (0, 1, 59, 2**40, -1), (-1.0, 1e-300, 1e149, 1e300, math.nan)
    for name, held in section.items():
        if not isinstance(held, np.ndarray):
            yield from ((name, value) for value in (wholes if isinstance(held, int) else floats))
            continue
        for part in held.dtype.names or [None]:
            dtype = (held if part is None else held[part]).dtype
            values = floats if dtype.kind == "f" else np.minimum(wholes, np.iinfo(dtype).max).tolist()
            for position in rng.permutation(len(held))[: 12 if part is None else 2].tolist():
                yield from ((name, item(position, value, part)) for value in values)


@pytest.mark.oracle
@pytest.mark.parametrize("name", ["lof", "nof", "nanof", "stream"])
def test_a_model_with_any_number_changed_is_refused_or_scores_finitely(name):
    model, events, rng = trained(name), payments(0, 300)[150:165], np.random.default_rng(0)
    accepted, sections = 0, opened(opened(model.save())["shared"])["common"][0]
    for section in "derive", "score":
        for part, change in every_change(sections[section], rng):
            try:
                changed = load(edited(model, ("common", 0, section, part), change))
            except SnapshotError:
                continue
            accepted += 1
            assert np.isfinite(changed.detect_many(events).score).all(), part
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
