"""Whether a table is plainly long, so that scoring it as it is would mix different things in one column."""

import re
from collections import defaultdict
from collections.abc import Collection

import pyarrow.compute as pc

import streamlof
from streamlof.io.columns import Preview, listed
from streamlof.io.errors import InputError, Message, Option
from streamlof.io.options import ReadOptions
from streamlof.io.reading.batch import InputBatch, Reader
from streamlof.io.reading.cells import kind
from streamlof.io.times import Times

_ROWS, _RUN = 5000, 20
_TAG = re.compile(
    r"(?i)(\w+\.)?_?(tag|sensor|entity|field|metric|variable|parameter|(pi|data)[ _]?point|signal"
    r"|measure(ment)?|series|register|statistic|messstelle)[ _]?(name|id|path|key|type)?"
)
_VALUE = re.compile(
    r"(?i)(\w+\.|_|(tag|sensor|metric|raw)[ _]?)?(val|value|state|reading|(mess)?wert|valeur|valor)"
)
_BOOKKEEPING = re.compile(r"(?i)table|row|(\w+[ _])?(id|quality|status|flags?)")


def refuse_if_long(reader: Reader, preview: Preview, options: ReadOptions, settled: Collection[str]) -> None:
    """`settled` are the columns whose part the user has chosen, or that are left out."""
    samples = {n: s for n, s in preview.samples.items() if n not in preview.times + preview.clocks}
    numeric = [
        n for n, s in samples.items() if 2 * sum(kind(cell) == "value" for cell in s[:50]) > len(s[:50])
    ]
    measured = [name for name in numeric if len(set(samples[name])) > 1 and not _BOOKKEEPING.fullmatch(name)]
    named = [name for name in samples if _VALUE.fullmatch(name) and (name in numeric or not measured)]
    if len(named or measured) != 1 or preview.first is None:
        return
    (value,), time = named or measured, preview.event_times[0]
    times = Times(reader, time, preview.clock_for(time), options)
    others = [name for name in samples if name != value and name not in settled]
    for tag in sorted(others, key=lambda name: not _TAG.fullmatch(name)):
        hints, stands_alone = bool(named) + bool(_TAG.fullmatch(tag)), set(measured) <= {value}
        if tag in numeric and not _TAG.fullmatch(tag):
            continue
        if not (hints == 2 or (stands_alone and (hints or len(others) == 1))):
            continue
        found = list(dict.fromkeys(samples[tag])) if hints == 2 and stands_alone else []
        if len(found) < 2:
            found = _side_by_side(preview.first, times, tag, value, bool(hints))
        if len(found) < 2 and len(set(samples[tag][:_RUN])) == 1:
            found = _one_after_another(reader, preview.first, times, tag)
        if len(found) > 1:
            raise InputError(
                f"{reader.name} has one row for each reading: {value!r} mixes those of {listed(found, 3)}. ",
                Message("Add ", Option("pivot", f"{tag}={value}"), " to judge them together, or "),
                Message(Option("key", tag), " to judge each by itself. (If they are all one kind of thing: "),
                Message(Option("categorical", tag), ".)"),
            )


def _one_after_another(reader: Reader, first: InputBatch, times: Times, tag: str) -> list[str]:
    """The first two tags, if time starts again with the second."""
    opening, before = first.text(tag)[0], first
    for batch in reader.look_ahead() if reader.again else [first]:
        if (at := pc.index(pc.not_equal(batch.text(tag), opening), True).as_py()) >= 0:
            last = batch.part(at - 1, at) if at else before.part(len(before) - 1, len(before))
            try:
                goes_back = pc.less(times.read(batch.part(at, at + 1)), times.read(last)).true_count
            except InputError:  # the dates read two ways, but may still be seen to repeat
                goes_back = times.text(batch)[at] == times.text(first)[0]
            return [opening.as_py(), batch.text(tag)[at].as_py()] if goes_back else []
        before = batch
    return []


def _side_by_side(first: InputBatch, times: Times, tag: str, value: str, is_hinted: bool) -> list[str]:
    """The tags, if they report at the same times; or, where names hint at it, if their values lie apart."""
    columns = (times.text(first), first.text(tag), first.text(value))
    rows = [row for row in zip(*(column[:_ROWS].to_pylist() for column in columns), strict=True) if all(row)]
    readings = defaultdict(list)
    for _, name, text in rows:
        if streamlof.infer_role("", text) == "number" and kind(text) == "value":
            readings[name].append(float(text))
    tags, moments = list(dict.fromkeys(row[1] for row in rows)), {row[0] for row in rows}
    if len(rows) < 5 * len(tags):
        return []
    is_grid = len({row[:2] for row in rows}) > 0.99 * len(rows) > 0.8 * len(tags) * len(moments)
    spans = [(min(numbers), max(numbers)) for numbers in readings.values() if len(numbers) >= 5]
    lie_apart = bool(spans) and min(high for _, high in spans) < max(low for low, _ in spans)
    return tags if is_grid or (is_hinted and lie_apart) else []
