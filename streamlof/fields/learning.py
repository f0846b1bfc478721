"""What a row that has been read teaches the schema.

Both functions return the ids of the columns that the key's model must lose, once it has had the row.
"""

import math
from typing import Any

from streamlof.fields.field import Field
from streamlof.fields.keying import key_number
from streamlof.fields.layout import name_order
from streamlof.fields.roles import Jury, role_for
from streamlof.fields.rows import Lessons, Row, RowReader


def _by_name(lessons: list[tuple[Field, Any]]) -> list[tuple[Field, Any]]:
    """So that the order of a row's keys changes nothing."""
    return sorted(lessons, key=lambda lesson: name_order(lesson[0].name)) if len(lessons) > 1 else lessons


def _widen(row: Row, width: int) -> None:
    row.values += [math.nan] * (width - len(row.values))


def learn(reader: RowReader, row: Row, lessons: Lessons) -> list[int]:
    """Take in a good row, whose key the stream knows by now. It gets the values of its new fields."""
    schema = reader.schema
    schema.count_rows(1)
    rows = schema.rows
    for field in lessons.given:
        field.count += 1
        field.last = rows
    if not (lessons.new or lessons.weighed or lessons.openings or lessons.strangers):
        return []
    witness, keys = reader.witness_of(row)
    jury = Jury(schema, witness, keys)
    admitted = _admit(reader, row, lessons) if lessons.new else []
    for field, word in _by_name(lessons.openings):
        text = jury.turn(field)
        _widen(row, schema.width)
        (row.values[text.column],) = text.encode(word, lessons.strangers)
    if lessons.strangers:
        _remember_names(row, [schema.fields[field.name] for field in lessons.given + admitted], lessons)
    on_trial = [
        (f, value) for f, value in lessons.new if f.trial is not None and schema.fields.get(f.name) is f
    ]
    for field, value in _by_name(lessons.weighed + on_trial):
        if field.trial is not None or field.role == "counter":
            jury.weigh_trial(field, value, row.values[field.column] if field.width else 0.0)
        stands = schema.fields[field.name] is field
        if stands and role_for(field, witness) == "category" and reader.counts_against(field, value):
            jury.weigh_number(field, value)
    _widen(row, schema.width)
    return jury.dropped


def _admit(reader: RowReader, row: Row, lessons: Lessons) -> list[Field]:
    firsts = {field.name: value for field, value in lessons.new}
    admitted = list(reader.schema.admit([field for field, _ in _by_name(lessons.new)]))
    for field in admitted:
        row.values += field.encode(firsts[field.name], lessons.strangers)
    return admitted


def _remember_names(row: Row, fields: list[Field], lessons: Lessons) -> None:
    for field in fields:
        for own in field, field.twin:
            if own and own.has_room_for_names:
                giver = key_number(row.keys[0] or "") if row.keys else 0
                own.remember(row.values[own.column], lessons.strangers, giver)


def learn_refusals(reader: RowReader, row: Row, lessons: Lessons) -> list[int]:
    """Take in a bad row, as evidence alone."""
    reader.schema.count_plain_rows()
    jury = Jury(reader.schema, *reader.witness_of(row))
    for field, value in _by_name(lessons.refused):
        jury.weigh_refusal(field, value)
    _widen(row, reader.schema.width)
    return jury.dropped
