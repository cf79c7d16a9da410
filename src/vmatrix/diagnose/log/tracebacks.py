"""Read tracebacks as Python, rich, IPython, Colab, pytest, pip, uv and torchrun print them."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from vmatrix.diagnose.failure import Failure, Frame, make_frame
from vmatrix.diagnose.log import lines
from vmatrix.diagnose.log.messages import read_bare, read_repr
from vmatrix.diagnose.log.pieces import Piece, pieces
from vmatrix.diagnose.log.scanning import Excerpt
from vmatrix.redact import redact

_MOST_FAILURES = 40
_MENTIONS_READ = 100
_MENTIONS_ERROR = re.compile(rb"Error|Exception|No module named|No such file")
_MOST_FRAMES = 120
_LONGEST_CHAIN = 12
_MESSAGE_LINES = 12
_HEADING_LINES = 3
_LONGEST_MESSAGE = 1500

_START = re.compile(r"Traceback \((?:most recent call|innermost) last\)")
_LISTS_FRAMES = re.compile(r'\s*Traceback(?: Error)?:[\s"]*')
_CHAINED = re.compile(r"During handling of the above|above exception was the direct")
_WRAPS = re.compile(r"Original Traceback|terminated with the following error")
_IGNORED = re.compile(
    r"Exception ignored(?! from cffi callback)|--- Logging error ---|Error in atexit"
)
_FRAMES = (
    # Python, and faulthandler. Word processors curl the quotes.
    re.compile(
        r"""[>\s]*File ?\\?["\u201c'](?P<file>[^"\u201d]{1,500}?)\\?["\u201d'], ?line """
        r"(?P<line>\d{1,7})(?:,? in ?(?P<function>[\w<>.]*))?(?P<code>.*)"
    ),
    # The same, copied from the middle of its line
    re.compile(
        r'\s*(?P<file>[^"\s][^"]{0,500}?\.py)", line (?P<line>\d{1,7}), in (?P<function>[\w<>.]+)$'
    ),
    # IPython 8
    re.compile(
        r"\s*File (?P<file>\S.{0,500}?):(?P<line>\d{1,7})(?:, in (?P<function>[\w<>.]+).*)?$"
    ),
    re.compile(
        r"\s*(?P<file>(?:Cell|Input) In ?\[\d+\]), (?=line \d|in )"
        r"(?:line (?P<line>\d{1,7}),? ?)?(?:in (?P<function>[\w.]+))?"
    ),
    # VS Code, which names the cell in the user's language
    re.compile(
        r"\s*(?P<file>\S.{0,500}?\.ipynb \S{1,12} \d{1,5})'? (?:line|in)"
        r"(?: (?P<function>[\w.]+)\()?"
    ),
    # IPython 7, and Colab, which makes a link of the path
    re.compile(
        r"\[?(?P<file><ipython-input[\w-]+>|(?:[/~]|[A-Za-z]:\\)[^\]\n]{1,500}?\.py[xc]?)"
        r"(?:\]\(\S+\))? in (?P<function>[\w<>.]+)"
    ),
    # rich, once its box is gone, and pytest
    re.compile(r"\s*(?P<file>\S.{0,500}?\.pyx?):(?P<line>\d{1,7}):? ?in ?(?P<function>[\w<>.]+)$"),
)
_LINKED_NUMBER = re.compile(r"<a href=[^>]*>(\d+)</a>|\[(\d+)\]\((?:vscode-|file:)\S*\)")
_MARKED_LINE = re.compile(r"\s*(?:-*> ?|\u2771 ?)(?P<line>\d{1,7})\s+(?P<code>.*)")
_NUMBERED_LINE = re.compile(r"\s*\d{1,7}(?:\s|$)")
_EXCEPTION = re.compile(
    r"\s*(?:E  +|\*\*|Exception has occurred: )?(?P<type>(?:[A-Za-z_]\w*\.)*"
    r"(?:[A-Z_]\w*Error|\w*Exception|KeyboardInterrupt|SystemExit|StopIteration))"
    r"(?: ?:\s*(?P<message>.*)|[\s`*]*$)"
)
# Directly after a frame, any class may follow: `_queue.Empty`, `socket.timeout`, `BadZipFile`.
_ANY_CLASS = re.compile(
    r"(?P<type>(?:[A-Za-z_]\w*\.)+(?:[A-Z]\w+|\w*error|timeout)|(?:[A-Z][a-z]+){2,}|Error)"
    r"(?::\s*(?P<message>.*)|\s*$)"
)
# IPython prints `struct.error` and `socket.timeout` so.
_WITHOUT_ITS_MODULE = re.compile(r"(?P<type>\w*error|timeout): (?P<message>.*)")
_ENDS_MESSAGE = re.compile(
    r"\s*(?:\[|\(\w+\) |PS |[A-Za-z]:\\\S*>|\$ |INFO\b|DEBUG\b|WARNING\b|ERROR\b|Press any key"
    r"|- \S+ - (?:INFO|DEBUG|WARNING|ERROR|CRITICAL)\b"  # logging's usual line, without its time
    r"|note: |hint: |```|\"\"\"|-{20})|.*\d ?(?:it/s|s/it)\b"
)


def read_failures(excerpts: tuple[Excerpt, ...]) -> tuple[Failure, ...]:
    """List the failures in order, each as the last exception of its chain."""
    failures: list[Failure] = []
    for excerpt in excerpts:
        for part in _thinned(excerpt):
            failures += _Reader(part).read()
    if len(failures) > _MOST_FAILURES:
        del failures[_MOST_FAILURES // 2 : -_MOST_FAILURES // 2]
    return tuple(failures)


def _thinned(excerpt: Excerpt) -> list[Excerpt]:
    """Leave out the middle of an excerpt that is full of errors: only its ends are explained."""
    text = excerpt.text
    places = [found.start() for found in _MENTIONS_ERROR.finditer(text)]
    if len(places) <= 2 * _MENTIONS_READ:
        return [excerpt]
    end = places[_MENTIONS_READ]
    start = text.find(b"\n", places[-_MENTIONS_READ], places[-1]) + 1 or places[-_MENTIONS_READ]
    first = replace(excerpt, text=text[: text.rfind(b"\n", 0, end) + 1 or end])
    return [first, excerpt.rest_from(start)]


class _Reader:
    """Walks through an excerpt once, gathering frames until an exception ends them."""

    def __init__(self, excerpt: Excerpt) -> None:
        self._excerpt = excerpt
        self._pieces = list(pieces(excerpt))
        self._failures: list[Failure] = []
        self._bare: list[Failure] = []
        self._frames: list[Frame] = []
        self._last_frame_at = -1
        self._heading: Failure | None = None
        """What stands for the exception of these frames, if the log ends before it."""
        self._link: str | None = None
        """How the next exception relates to the last one: it is `chained` to it or `wrapped`.

        Streamlit and UVR have `listed` the frames after their exception.
        """
        self._ignored = False
        self._in_stack_dump = False

    def read(self) -> list[Failure]:
        for at, piece in enumerate(self._pieces):
            self._take(at, piece)
        self._end_cut_traceback()
        if any(failure.type for failure in self._failures):
            return self._failures
        return self._bare or self._failures

    def _take(self, at: int, piece: Piece) -> None:
        text = piece.text
        if _IGNORED.search(text):
            self._ignored = True
        elif _CHAINED.search(text):
            self._end_cut_traceback()
            self._link = "chained"
        elif _WRAPS.search(text):
            self._end_cut_traceback()
            self._link = "wrapped" if self._just_raised(piece) else None
        elif _START.search(text):
            self._frames = []  # several ranks may write at once, and only the last is whole
        elif _LISTS_FRAMES.fullmatch(text) and self._just_raised(piece):
            self._link = "listed"
        elif "(most recent call first)" in text:
            self._in_stack_dump = True
        elif frame := _frame(text):
            if self._in_stack_dump and ", in " not in text:
                return  # faulthandler's stacks belong to no exception
            if not self._frames:
                self._heading = self._just_printed(piece)
            self._frames = [*self._frames[-_MOST_FRAMES:], frame]
            self._last_frame_at = at
        elif exception := self._exception(at, text):
            message = self._message(at, exception["message"] or "")
            self._add(self._failure(piece, exception["type"], message))
        elif self._frames and self._add_code(at, text):
            return
        else:
            self._look_for_bare_message(at, piece)

    def _just_raised(self, piece: Piece) -> bool:
        return bool(self._failures) and piece.line_number - self._failures[-1].line_number <= 4

    def _exception(self, at: int, text: str) -> re.Match[str] | None:
        following = self._pieces[at + 1 : at + 2]
        goes_on = following and following[0].line_number == self._pieces[at].line_number
        if goes_on and ":" not in text and _START.match(following[0].text):
            return None  # IPython's heading, which names the exception before its frames
        if found := _EXCEPTION.match(text):
            return found
        if self._frames and 1 <= at - self._last_frame_at <= 4:
            if self._frames[0].in_a_notebook and (found := _WITHOUT_ITS_MODULE.match(text)):
                return found
            return _ANY_CLASS.match(text)
        return None

    def _add_code(self, at: int, text: str) -> bool:
        """Give the last frame its line of source, if this is it."""
        frame = self._frames[-1]
        text = _LINKED_NUMBER.sub(r"\1\2", text, count=1)
        if marked := _MARKED_LINE.match(text):
            code = _safe(marked["code"])
            self._frames[-1] = replace(frame, line=frame.line or int(marked["line"]), code=code)
        elif _NUMBERED_LINE.match(text):
            pass
        elif at == self._last_frame_at + 1 and not frame.code:
            self._frames[-1] = replace(frame, code=_safe(text).lstrip("| ")[:300] or None)
            return True
        else:
            return False
        self._last_frame_at = at - 1
        return True

    def _message(self, at: int, first_line: str) -> str:
        """Gather a message and the lines that continue it."""
        message = [first_line.strip().removeprefix('""')]  # UVR quotes an empty message too
        for piece in self._pieces[at + 1 : at + _MESSAGE_LINES]:
            text = piece.text
            if not text.strip() and any(line and not _is_a_preface(line) for line in message):
                break
            if _starts_something(text):
                break
            message.append(text.strip())
        message.sort(key=_is_a_preface)  # so that the message's own first line is its headline
        kept = (_safe(line) for line in message if line)
        return "\n".join(kept)[:_LONGEST_MESSAGE]

    def _failure(self, piece: Piece, type_name: str, message: str) -> Failure:
        text = self._excerpt.text
        start = piece.offset - self._excerpt.offset
        survived = self._ignored or lines.outlived(text, start, lines.REACH_OF_PROGRESS)
        if not self._frames and not self._link:
            survived = survived or lines.is_warning(text, start, start + len(piece.text[:60]))
        return Failure(
            type=type_name,
            message=message,
            frames=tuple(self._frames),
            line_number=piece.line_number,
            line=lines.shorten(_safe(piece.text)),
            offset=piece.offset,
            survived=survived,
        )

    def _add(self, failure: Failure) -> None:
        if self._link == "listed":
            if not failure.type:
                failure = replace(self._failures.pop(), frames=failure.frames)
        elif self._link and self._failures:
            earlier = self._failures.pop()
            if self._link == "wrapped":
                failure = replace(earlier, cause=failure, survived=failure.survived)
            elif len(list(earlier.chain())) < _LONGEST_CHAIN:
                failure = replace(failure, cause=earlier)
            else:
                failure = replace(failure, cause=earlier.root)
        self._failures.append(failure)
        self._frames, self._link, self._ignored = [], None, False

    def _end_cut_traceback(self) -> None:
        """Keep the frames of a traceback whose last line is missing."""
        if not self._frames:
            return
        failure = self._failure(self._pieces[self._last_frame_at], "", "")
        if self._heading:
            failure = replace(self._heading, frames=failure.frames)
        self._add(failure)

    def _just_printed(self, piece: Piece) -> Failure | None:
        """Find a message just above a traceback, as ComfyUI and loggers print the exception's."""
        if not self._bare or self._just_raised(piece):  # that would be an exception's second line
            return None
        last = self._bare[-1]
        is_near = piece.line_number - last.line_number <= _HEADING_LINES
        return last if is_near and not last.frames else None

    def _look_for_bare_message(self, at: int, piece: Piece) -> None:
        if shown := read_repr(piece.text):
            name, message = shown
            self._bare.append(self._failure(piece, name, self._message(at, message)))
        elif bare := read_bare(piece.text):
            name, message = bare
            self._bare.append(self._failure(piece, name, _safe(message)))


def _is_a_preface(line: str) -> bool:
    """Recognise what Keras puts, with a blank line, before the message of a layer's exception."""
    return line.startswith("Exception encountered when calling ") and line.endswith(".")


def _starts_something(text: str) -> bool:
    if _LISTS_FRAMES.fullmatch(text) or lines.PROMPT.match(text.encode()):
        return True
    markers = (_START, _CHAINED, _WRAPS, _IGNORED)
    if any(marker.search(text) for marker in markers):
        return True
    return bool(_ENDS_MESSAGE.match(text) or _EXCEPTION.match(text) or _frame(text))


def _frame(text: str) -> Frame | None:
    for found in _frame_matches(text):
        fields = found.groupdict()
        line = int(fields["line"]) if fields.get("line") else None
        file = _safe(fields["file"])
        # IPython puts a method's class before it, and Python does not.
        function = (fields.get("function") or "").rpartition(".")[2]
        frame = make_frame(file, line, function or None)
        code = _safe(fields.get("code") or "")  # the log was flattened
        return replace(frame, code=code[:300] or None)
    return None


def _frame_matches(text: str) -> Iterator[re.Match[str]]:
    if "File " in text or " in" in text or " In" in text or ".py:" in text or ".ipynb " in text:
        for pattern in _FRAMES:
            if found := pattern.match(text):
                yield found


def _safe(text: str) -> str:
    """Make the log's words safe to keep. Secrets go before anything is cut to length."""
    return redact(lines.flatten(text.encode()))
