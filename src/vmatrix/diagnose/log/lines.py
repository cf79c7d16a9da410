"""How a message stands in a log: raised, warned of, shown as source code, or outlived."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal

from vmatrix.diagnose.log.phrases import Phrase, any_in, letters
from vmatrix.files import printable
from vmatrix.redact import redact

Tone = Literal["raised", "plain", "warning", "source"]
REACH_OF_PROGRESS = 2**12
_REACH = 400
_QUOTED = 300
_ERROR = re.compile(
    rb"(?:Error|Exception|StopIteration) ?:|\bERROR\b|\b(?i:error|fatal)\b[^\n:]{0,8}:"
    rb"|\[E\d{0,4} |Failed to (?:download and )?build `|what\(\):|: Assertion `|\xc3\x97 "
    rb"|\n\w{1,40}Error(?:\r?\n|\Z)"  # one with no message, such as MemoryError
)
_WARNING = re.compile(rb"[Ww]arning:|\bWARN(?:ING)?\b|\[W\d{0,4} |\bDEBUG\b|DEPRECATION")
_END_OF_A_WARNING = re.compile(rb"\n *(?:warnings\.)?warn\([^\n]*\n")  # Python shows the call last
_HANDLED = re.compile(
    rb"(?i)\bskipp(?:ing|ed)\b|\bretrying\b|\bfall(?:ing)? back to\b|, using (?:\w+ ){0,2}default\b"
)
_TRACEBACK = re.compile(rb'Traceback \(|File "|\bERROR:|warnings\.warn')
# Rich and IPython number the lines around a frame, most of which never ran.
_NOT_RUN = re.compile(
    rb"\s*(?:\xe2\x94\x82\s+\d+ |(?:\d+\s+)?(?:if|elif|except) [^\n]*[\"'][^\"']*\Z)"
)
_NUMBERED_TEXT = re.compile(
    rb"(?P<marker>-*> ?| +)\d{1,5} +(?:raise )?(?:[\w.]+\()?f?[\"'][^\"']*\Z"
)
_RAISE = re.compile(rb"\b(?:raise [\w.]+|warn|print)\(\s*f?[\"'][^\"\n]*\Z")
_EXCEPTION = re.compile(rb"(?:(?<=\w)Error|Exception)(?::|(?=\r?\n|\Z))")
_NAMED_IN_CODE = re.compile(rb"\b(?:except|raise|class|import) [\w., (]*\Z")
_NEXT_MESSAGE = re.compile(rb"Traceback|\n[\[\r\n]|\n[\w.]{1,80}Error:")
PROMPT = re.compile(
    rb"(?<![^\r\n])(?:\([^()\n]{1,200}\) ){0,2}(?:"  # the active environments
    rb"\[?[\w.-]{1,40}@(?!\d+\b)[\w.-]{1,64}[: ][^\n$#%]{0,200}(?:[$#]| %) "  # bash and zsh
    rb"|(?:PS )?[A-Z]:\\[^\n<>\"|]{0,200}(?<![-= ])> ?"  # PowerShell and cmd
    rb"|\$ "
    rb")(?=[\w./\\&])"
)
"""What a shell prints before a command that was typed."""
LOSS = rb"loss\w{0,12}[ :=]{1,3}\d"
_PROGRESS = re.compile(
    rb"(?i)\d ?(?:it/s|s/it)\b|\b(?:step|iter(?:ation)?|epoch)[ :=]{1,3}\d|%b" % LOSS
)


def _line_start(text: bytes, position: int) -> int:
    reach = max(position - _REACH, 0)
    return max(
        text.rfind(b"\n", reach, position) + 1, text.rfind(b"\r", reach, position) + 1, reach
    )


def _line_end(text: bytes, position: int) -> int:
    ends = (text.find(mark, position, position + _REACH) for mark in (b"\n", b"\r"))
    return min((end for end in ends if end >= 0), default=position + _REACH)


def _last(pattern: re.Pattern[bytes], text: bytes, start: int, end: int) -> int:
    return max((match.start() for match in pattern.finditer(text, start, end)), default=-1)


def tone(text: bytes, start: int, end: int) -> Tone | None:
    """Tell how the message from `start` to `end` stands. None: a traceback only shows it."""
    begin = _line_start(text, start)
    if _NOT_RUN.match(text[begin:start]):
        return None
    if shown := _NUMBERED_TEXT.match(text[begin:start]):
        return "source" if b">" in shown["marker"] else None
    if _RAISE.search(text[begin:start]):
        return "source"
    if is_warning(text, start, end):
        return "warning"
    # The message may have been wrapped, or begun on a line above.
    reach = max(start - _REACH, 0)
    error = _last(_ERROR, text, reach, end + 2)
    warning = _last(_WARNING, text, reach, end)
    if error > warning:
        return "raised"
    if warning >= 0 and not _END_OF_A_WARNING.search(text, warning, start):
        return "warning"
    return "plain"


def is_warning(text: bytes, start: int, end: int) -> bool:
    """Say whether the message's own line calls it a warning, or tells that it was handled."""
    begin, stop = _line_start(text, start), _line_end(text, end)
    warning = _last(_WARNING, text, begin, end)
    if warning >= 0 and not _TRACEBACK.search(text, warning, start):
        return True
    return bool(_HANDLED.search(text, begin, stop))


def outlived(text: bytes, end: int, reach: int) -> bool:
    """Say whether training went on after the message that ends at `end`."""
    after = text[_line_end(text, end) : end + reach]
    until_next_failure = _TRACEBACK.split(after, maxsplit=1)[0]
    return len(_PROGRESS.findall(until_next_failure)) >= 3


def is_progress(line: bytes) -> bool:
    return bool(_PROGRESS.search(line))


def quote(text: bytes, start: int, end: int) -> str:
    """Return a message's line, safe to print. Of a long one, the part from the error's name on."""
    begin, stop = _line_start(text, start), _line_end(text, end)
    cut_before = begin > 0 and text[begin - 1] not in b"\r\n"
    earliest = start - _QUOTED // 2
    if begin < earliest or cut_before:
        error = _last(_ERROR, text, max(earliest, begin), end)
        anchor = start if error < 0 else min(error, start)
        word = text.rfind(b" ", begin, anchor) + 1
        if word < earliest:  # the half of a word could be the half of a secret
            word = max(anchor, earliest)
        if word > begin:
            begin, cut_before = word, True
    line = shorten(flatten(text[begin:stop]))
    return f"... {line}" if cut_before else line


def shorten(line: str) -> str:
    """Cut a long line. Secrets go first, as one that is cut in two would not be recognised."""
    line = redact(line)
    return line if len(line) <= _QUOTED else line[:_QUOTED] + " ..."


def flatten(text: bytes) -> str:
    """Return text as one line, without box drawing or control characters."""
    words = re.sub("[\u2500-\u259f]", " ", text.decode(errors="replace")).split()
    return printable(" ".join(words))


def exceptions(text: bytes, echoes: Iterable[Phrase]) -> Iterator[int]:
    """Yield the positions of the exceptions that tell of a failure of their own, last first."""
    for match in reversed(list(_EXCEPTION.finditer(text))[-200:]):
        at = match.start()
        begin = _line_start(text, at)
        ignored = text.rfind(b"Exception ignored", max(at - 5 * _REACH, 0), at)
        if ignored >= 0 and not _EXCEPTION.search(text, ignored, at - 1):
            continue
        if _NAMED_IN_CODE.search(text[begin:at]):
            continue
        nearby = text[max(begin, at - 40) : match.end() + _QUOTED]
        message = letters(_NEXT_MESSAGE.split(nearby, maxsplit=1)[0])
        if tone(text, at, match.end()) in ("raised", "plain") and not any_in(echoes, message):
            yield at
