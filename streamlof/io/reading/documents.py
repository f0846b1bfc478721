"""The items of the list of objects in a JSON document, one at a time, however long the document is."""

import json
import re
from collections.abc import Iterator
from typing import Any, NoReturn

from streamlof.io.errors import InputError, Message, Option
from streamlof.io.reading.source import MAX_LINE, Source

MAX_DEPTH = 32

_MANY, _LONG_LINE = 10, 200_000
_NEXT = re.compile(r"\S")
_SAME_LIST = re.compile(r"\s*,\s*(?=\{)")
_decode = json.JSONDecoder().raw_decode


def is_document(start: str, ended: bool, named_lines: bool) -> bool:
    """Whether JSON that starts so is one document, and not one object on each line."""
    first, line_end, rest = start.lstrip().replace("\r", "\n").partition("\n")
    if first.rstrip().endswith(("[", "{")) or (first.startswith("[") and not rest.lstrip().startswith("{")):
        return True
    if rest.strip():
        return first.rstrip().endswith(",") and (first.startswith("[") or rest.lstrip().startswith('"'))
    if not ended:
        is_wrapper = len(first) > _LONG_LINE or (not named_lines and bool(re.search(r"\[\s*\{", first)))
        return is_wrapper and not line_end
    try:
        return _holds_rows(json.loads(first), _MANY if named_lines else 1)
    except (ValueError, RecursionError):
        return not named_lines


def _holds_rows(record: dict[str, Any], fewest: int) -> bool:
    """Whether a lone object is a wrapper round many rows, rather than one row."""
    lists = [value for value in record.values() if isinstance(value, list)]
    objects = [value for value in record.values() if isinstance(value, dict)]
    lengths = [len(value) for value in (*lists, *objects) if len(value) >= _MANY]
    return (
        any(len(value) >= fewest and isinstance(value[0], dict | list) for value in lists)
        or len(set(lengths)) < len(lengths)  # column by column
        or any(_holds_rows(value, fewest) for value in objects)
    )


class Document:
    def __init__(self, source: Source, wanted: str | None, notes: list[str]) -> None:
        self._notes = notes
        self._source, self._wanted, self._blocks = source, wanted, source.decoded()
        self._text, self._at, self._lines_before = "", 0, 0
        self._lists: list[str] = []  # the dotted names of those that hold objects

    def blocks(self) -> Iterator[list[str]]:
        """The text of the items, as many together as have arrived."""
        items: list[str] = []
        text = self._text
        for item in self._value("", 0):
            items.append(item)
            if self._text is not text:
                yield items
                items, text = [], self._text
        if self._peek():
            self._fail("more follows its end")
        if not self._lists or (self._wanted is not None and self._wanted not in self._lists):
            self._refuse_lists()
        yield items

    def _value(self, name: str, depth: int) -> Iterator[str]:
        opening = self._peek()
        if depth == MAX_DEPTH:
            self._fail(f"it is nested over {MAX_DEPTH} deep")
        if opening == "{":
            for _ in self._members("}"):
                member = json.loads(self._whole())
                self._expect(":")
                yield from self._value(f"{name}.{member}" if name else str(member), depth + 1)
        elif opening == "[":
            yield from self._list(name, depth)
        else:
            self._whole()

    def _list(self, name: str, depth: int) -> Iterator[str]:
        is_wanted, has_objects = self._wanted in (None, name), False
        for _ in self._members("]"):
            if self._peek() == "[" and not has_objects:  # the rows come in groups
                yield from self._value(name, depth + 1)
                continue
            if self._peek() == "{" and name not in self._lists:
                self._lists.append(name)
                if self._wanted is None and len(self._lists) > 1:
                    self._refuse_lists()
                if name and self._wanted is None:
                    self._notes.append(f"The rows are the items of the list {name!r}.")
            has_objects |= self._peek() == "{"
            while True:
                item = self._whole()
                if is_wanted and has_objects:
                    yield item
                if not (has_objects and (more := _SAME_LIST.match(self._text, self._at))):
                    break
                self._at = more.end()

    def _members(self, closing: str) -> Iterator[None]:
        """Stops at the start of each member of the object or list that opens here."""
        self._at += 1
        if self._peek() != closing:
            yield
            while self._peek() == ",":
                self._at += 1
                self._peek()
                yield
        self._expect(closing)

    def _whole(self) -> str:
        """The text of the value that starts here."""
        while True:
            try:
                end = _decode(self._text, self._at)[1]
                is_number = self._text[end - 1].isdigit()  # which may go on in the next block
                if not (is_number and len(self._text) - end < 3 and self._fill()):
                    start, self._at = self._at, end
                    return self._text[start:end]
            except RecursionError:
                self._fail("it is nested too deep")
            except ValueError as error:
                at, problem = getattr(error, "pos", self._at), getattr(error, "msg", str(error))
                may_go_on = "Unterminated" in problem or len(self._text) - at < 10
                if not (may_go_on and self._fill()):
                    self._at = at
                    self._fail(problem.lower())

    def _expect(self, mark: str) -> None:
        if self._peek() != mark:
            self._fail(f"expecting {mark!r}" if self._peek() else "it is cut short")
        self._at += 1

    def _peek(self) -> str:
        """The next character that is no space, or nothing at the end."""
        while not (match := _NEXT.search(self._text, self._at)):
            self._at = len(self._text)
            if not self._fill():
                return ""
        self._at = match.start()
        return match[0]

    def _fill(self) -> bool:
        if len(self._text) - self._at > MAX_LINE:
            self._fail(f"an item has over {MAX_LINE:,} characters")
        if (block := next(self._blocks, None)) is None:
            return False
        self._lines_before += self._text.count("\n", 0, self._at)
        self._text, self._at = self._text[self._at :] + block, 0
        return True

    def _fail(self, problem: str) -> NoReturn:
        line = self._lines_before + self._text.count("\n", 0, self._at) + 1
        raise InputError(
            f"{self._source.name} cannot be read as one JSON document: {problem} (line {line}). ",
            Message("If it has one object on each line, add ", Option("format", "jsonl"), "."),
        )

    def _refuse_lists(self) -> NoReturn:
        name, found = self._source.name, " and ".join(map(repr, self._lists))
        if not self._lists:
            raise InputError(
                f"{name} is a JSON document with no list of objects, and not JSON Lines (one object on each "
                "line). Save it with one object for each row, as pandas does with orient='records'."
            )
        problem = f"no list {self._wanted!r}, but" if self._wanted else "more than one list of objects:"
        raise InputError(f"{name} has {problem} {found}. Name the one to read with ", Option("records"), ".")
