"""A log of any size as overlapping blocks, without its colours and line prefixes."""

import re
from collections import deque
from collections.abc import Iterator

import webencodings

from vmatrix.model import Record

SIZE = 2**17
MARGIN = 2**12
"""How far from a message its context is read."""
_HELD = 256
_SIGNS_OF_FAILURE = (b"rror", b"ERROR", b"Traceback")
_NO_BREAK_SPACE = "\u00a0".encode()  # what a web page or a chat makes of a log's spaces
# Colours and cursor moves; links and window titles.
_ESCAPES = re.compile(rb"\x1b(?:\[[0-?]{0,32}[ -/]?[@-~]|\][^\x07\x1b\n]{0,200}(?:\x07|\x1b\\))")
# What launchers and log collectors put before every line, and so inside a wrapped message.
_RANK = rb"\[(?:rank|default) ?\d{1,5}\]:? ?"
_TIME = rb"\d\d(?:\d\d-\d\d-\d\d[T ]\d\d)?:\d\d:\d\d[.,\d]{0,10}(?:Z|[+-]\d\d:?\d\d|)\]? ?"
_TASK = rb" {0,3}\d{1,4}: (?!\d)|#\d{1,3} \d{1,5}\.\d{1,3} "  # srun --label; docker build
_PREFIXES = re.compile(
    rb"\n(?=[\[\d#]| {1,3}\d)(?:%b|\[?%b|%b)(?:%b|\[?%b|)" % (_RANK, _TIME, _TASK, _RANK, _TIME)
)
_SERVICE = re.compile(rb"\n(?:%b|)[a-z][\w.-]{0,39}[-_]\d{1,3} {1,20}\| ?" % _TIME)  # compose
# The column in which rich's log handler names the caller. It is searched for backwards, as a
# search that starts from the line's end is much faster.
_HAS_CALLER = re.compile(rb"\.py:\d{1,5} ?\r?\n")
_CALLER_BACKWARDS = re.compile(rb"\n\r? ?\d{1,5}:yp\.\w{1,40} ")


class Block(Record, frozen=True, kw_only=True):
    text: bytes
    """UTF-8. Outside `start` to `end` it repeats the neighbouring blocks."""
    start: int
    end: int
    offset: int
    """Of `text` in the cleaned log."""
    line: int
    """The number of the line on which `text` begins."""

    def line_at(self, position: int) -> int:
        return self.line + self.text.count(b"\n", 0, position)


class Blocks:
    """Cuts the bytes that it is fed into blocks."""

    def __init__(self) -> None:
        self._decoder = webencodings.IncrementalDecoder("utf-8")
        self._raw = bytearray()
        self._held = b""
        self._pending = b""
        self._start = 0
        self._offset = 0
        self._line = 1
        self._follows_failure = True
        self._recent: deque[bytes] = deque(maxlen=3)

    @property
    def uncleaned_end(self) -> bytes:
        """The last few hundred kB that were read, with their prefixes."""
        return b"".join(self._recent)

    def feed(self, data: bytes) -> Iterator[Block]:
        """Yield the blocks that these bytes complete."""
        for at in range(0, len(data), SIZE):
            self._raw += data[at : at + SIZE]
            if len(self._raw) >= SIZE:
                self._take_in(final=False)
                yield from self._full_blocks()

    def finish(self) -> Iterator[Block]:
        """Yield what is left: at least one block, no shorter than SIZE unless the log is."""
        self._take_in(final=True)
        yield from self._full_blocks()
        yield self._block(self._pending, len(self._pending))

    def _take_in(self, *, final: bool) -> None:
        data = self._held + self._decoder.decode(bytes(self._raw), final).encode()
        self._raw.clear()
        cut = len(data) if final else _safe_cut(data)
        self._held = data[cut:]
        data = data[:cut]
        self._recent.append(data)
        # Cleaning costs more than all the rest, and only the lines near a failure need it. The
        # others are still searched, with their prefixes.
        tells_of_failure = any(word in data for word in _SIGNS_OF_FAILURE)
        if final or tells_of_failure or self._follows_failure:
            data = _clean(data)
        self._follows_failure = tells_of_failure
        self._pending += data

    def _full_blocks(self) -> Iterator[Block]:
        while len(self._pending) >= self._start + 2 * SIZE + MARGIN:
            end = self._start + SIZE
            yield self._block(self._pending[: end + MARGIN], end)
            done = end - MARGIN
            self._offset += done
            self._line += self._pending.count(b"\n", 0, done)
            self._pending = self._pending[done:]
            self._start = MARGIN

    def _block(self, text: bytes, end: int) -> Block:
        return Block(text=text, start=self._start, end=end, offset=self._offset, line=self._line)


def _safe_cut(data: bytes) -> int:
    """Find where the last prefix or escape may begin: it could be cut in two, so it waits."""
    edge = max(len(data) - _HELD, 0)
    for mark in (b"\n", b"\x1b"):
        at = data.rfind(mark, edge)
        if at >= 0:
            return at
    return len(data)


def _clean(data: bytes) -> bytes:
    if not data.isascii():
        data = data.replace(_NO_BREAK_SPACE, b" ")
    if b"\x1b" in data:
        data = _ESCAPES.sub(b"", data)
    if _HAS_CALLER.search(data):
        data = _CALLER_BACKWARDS.sub(b"\n", data[::-1])[::-1]
    if b"|" in data:
        data = _SERVICE.sub(b"\n", data)
    return _PREFIXES.sub(b"\n", data)
