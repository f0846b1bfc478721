"""Whether a table is plainly long, so that scoring it as it is would mix different things in one column."""

import re
from collections import defaultdict
from collections.abc import Collection

import streamlof
from streamlof.io.columns import Preview, listed
from streamlof.io.errors import InputError, Message, Option
from streamlof.io.reading.batch import Reader
from streamlof.io.reading.cells import kind
from streamlof.io.times import time_text

_ROWS = 5000
_TAG = re.compile(
    r"(?i)(\w+\.)?_?(tag|sensor|entity|field|metric|variable|parameter|(pi|data)?[ _]?point|signal|channel"
    r"|measure(ment)?|series|register|topic|attribute|node|statistic|messstelle)[ _]?(name|id|path|key|type)?"
)
_VALUE = re.compile(r"(?i)(\w+\.)?(\w*_)?(v|val|value|state|reading|(mess)?wert|valeur|valor)")
_BOOKKEEPING = re.compile(r"(?i)table|row|(\w+[ _])?(id|quality|status|flags?)")


def refuse_if_long(reader: Reader, preview: Preview, settled: Collection[str]) -> None:
    """`settled` are the columns whose part the user has chosen, or that are left out."""
    samples = {n: s for n, s in preview.samples.items() if n not in preview.times + preview.clocks}
    is_numeric = {
        n: 2 * sum(kind(value) == "value" for value in s[:50]) > len(s[:50]) for n, s in samples.items()
    }
    measured = [
        n for n, s in samples.items() if is_numeric[n] and len(set(s)) > 1 and not _BOOKKEEPING.fullmatch(n)
    ]
    values = [name for name in samples if _VALUE.fullmatch(name) and (is_numeric[name] or not measured)]
    if len(values or measured) != 1:
        return
    (value,) = values or measured
    tags = [
        n for n in samples if n != value and n not in settled and (_TAG.fullmatch(n) or not is_numeric[n])
    ]
    for tag in sorted(tags, key=lambda name: not _TAG.fullmatch(name)):
        signs = bool(values) + bool(_TAG.fullmatch(tag))
        if signs == 2:
            found = _first_tags(reader, preview, tag)
        elif measured == [value] and (signs or len(samples) - len(set(settled) & set(samples)) == 2):
            found = _tags_if_distinct(preview, tag, value, is_hinted=bool(signs))
        else:
            continue
        if len(found) > 1:
            raise InputError(
                f"{reader.name} has one row for each reading: {value!r} mixes those of {listed(found, 3)}. ",
                Message("Add ", Option("pivot", f"{tag}={value}"), " to judge them together, or "),
                Message(Option("key", tag), " to judge each by itself. (If they are all one kind of thing: "),
                Message(Option("categorical", tag), ".)"),
            )


def _first_tags(reader: Reader, preview: Preview, tag: str) -> list[str]:
    """An export may give all of one tag before the next."""
    found = dict.fromkeys(preview.samples[tag])
    for batch in reader.look_ahead() if len(found) == 1 else ():
        found |= dict.fromkeys(filter(None, map(str.strip, batch.text(tag).drop_null().unique().to_pylist())))
        if len(found) > 1:
            break
    return list(found)


def _tags_if_distinct(preview: Preview, tag: str, value: str, is_hinted: bool) -> list[str]:
    """The tags, if they report at the same times; or, where names hint at it, if their values lie apart."""
    assert preview.first is not None
    time = preview.event_times[0]
    written = time_text(preview.first, time, preview.clock_for(time))
    columns = (written, preview.first.text(tag), preview.first.text(value))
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
