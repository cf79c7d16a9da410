"""A log's lines as their program wrote them: out of their boxes, and parted where flattened."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from vmatrix.diagnose.log.scanning import Excerpt
from vmatrix.model import Record

_LONGEST = 2000
_BAR = "\u2502"
_LINE = re.compile(rb"[^\r\n]*(?:\r*\n|\r|\Z)")
# Where a new line began before the log was flattened, or after a progress bar or a logger's label.
_BREAK = re.compile(
    rb"""(?<!Original )Traceback \(most|Original Traceback|File \\?"[^"]{1,500}", line"""
    rb"|During handling of the above|The above exception was"
    rb"""|(?<![\w.'"`(])(?<!except )(?<!raise )(?<!class )(?<!import )"""
    rb"(?:[A-Za-z_]\w{0,40}\.){0,8}(?:[A-Z_]\w{0,60}Error|[A-Z]\w{0,60}Exception): "
)
_MAY_BREAK = re.compile(rb"Error: |Exception: |File |Traceback|above")
# IPython numbers the lines round a frame, among them a docstring's list of what it raises.
_OF_A_DOCSTRING = re.compile(rb" {1,7}\d{1,6} {3,}[\w.]+(?:Error|Exception): .{0,120}\Z")
_ESCAPED_TRACEBACK = re.compile(rb'\\n +File \\?"')
_GUTTER = re.compile(r"\s*(?:[|+>] ?)+(?=\s*(?:File |Traceback|[\w.]+(?:Error|Exception)))")
_BOXED_PATH = re.compile(r"[/~.\w]|[A-Za-z]:")
_BOXED_FRAME_END = re.compile(r":\d+ ?in ?[\w<>]+$")
_OPEN_FRAME = re.compile(r'\s*File(?: "[^"]*| "[^"]*",?(?: l\w*)? ?)?$')


class Piece(Record, frozen=True, kw_only=True):
    text: str
    offset: int
    """In the cleaned log."""
    line_number: int


def pieces(excerpt: Excerpt) -> Iterator[Piece]:
    """Yield an excerpt's lines. A frame that was wrapped comes as one."""
    held: Piece | None = None
    for piece in _parted(excerpt):
        boxed = piece.text.lstrip().startswith(_BAR)
        text = piece.text.strip(f" {_BAR}") if boxed else _without_gutter(piece.text)
        if held and _continues(text):
            piece, text = held, _rejoined(held.text, text)
        elif held:
            yield held
        piece, held = replace(piece, text=text), None
        if _is_cut_frame(text, boxed=boxed):
            held = piece
        else:
            yield piece
    if held:
        yield held


def _without_gutter(text: str) -> str:
    """Drop the bars of an exception group, and a mail's quote marks."""
    gutter = _GUTTER.match(text)
    return text[gutter.end() :] if gutter else text


def _is_cut_frame(text: str, *, boxed: bool) -> bool:
    if len(text) > 400:
        return False
    if not boxed:
        return bool(_OPEN_FRAME.match(text))
    is_path = _BOXED_PATH.match(text) and re.search(r"[/\\]", text) and not text[0].isdigit()
    return bool(is_path) and not _BOXED_FRAME_END.search(text)


def _rejoined(start: str, rest: str) -> str:
    """Join a wrapped frame. Where it broke between words, the space went with the line's end."""
    between_words = start.endswith(("File", '",', '", line'))
    return start + (" " if between_words else "") + rest.lstrip()


def _continues(text: str) -> bool:
    return bool(text.strip()) and not text.lstrip().startswith(("File ", "\u2771"))


def _parted(excerpt: Excerpt) -> Iterator[Piece]:
    line_number = excerpt.line_number
    for line in _LINE.finditer(excerpt.text):
        data = line[0].rstrip(b"\r\n")
        if _ESCAPED_TRACEBACK.search(data):  # a traceback inside JSON or a repr
            data = data.replace(b"\\n", b"  ")
        starts = [0]
        if _MAY_BREAK.search(data) and not _OF_A_DOCSTRING.match(data):
            starts += [found.start() for found in _BREAK.finditer(data)]
        for start, end in zip(starts, [*starts[1:], len(data)], strict=True):
            text = data[start:end][:_LONGEST].decode(errors="replace")
            if text.strip() or len(starts) == 1:
                offset = excerpt.offset + line.start() + start
                yield Piece(text=text, offset=offset, line_number=line_number)
        line_number += line[0].endswith(b"\n")
