"""Where a log's times show that nothing was written for an hour or more."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import pairwise

_TIME = re.compile(rb"\[?(\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d)")
_MOST = 8
_PAUSE = timedelta(hours=1)
_HALF_AN_HOUR = timedelta(minutes=30)
_SLACK = timedelta(minutes=1)


def pauses(text: bytes, *, last_line: int) -> tuple[int, ...]:
    """List the numbers of the last lines that follow a pause. `text` is the end of a log."""
    found = []
    for (_, before), (line_number, after) in pairwise(_times(text, last_line)):
        gap = after - before
        # A round gap is a timeout, or lies between two loggers that keep different time zones.
        if gap >= _PAUSE and gap % _HALF_AN_HOUR > _SLACK:
            found.append(line_number)
    return tuple(found[-_MOST:])


def _times(text: bytes, last_line: int) -> Iterator[tuple[int, datetime]]:
    lines = text.split(b"\n")
    for line_number, line in enumerate(lines, start=last_line - len(lines) + 1):
        if found := _TIME.match(line):
            with suppress(ValueError):  # digits that are no date
                yield line_number, datetime.fromisoformat(found[1].decode())
