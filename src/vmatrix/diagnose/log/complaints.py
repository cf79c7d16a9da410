"""The lines with which a script, a shell or a logger reports an error that has no traceback."""

import re
from collections import deque

from vmatrix.diagnose.failure import Failure
from vmatrix.diagnose.log import lines
from vmatrix.diagnose.log.pieces import pieces
from vmatrix.diagnose.log.scanning import Excerpt

_LAST_BYTES = 2**13
_LAST_LINES = 12
_COMPLAINS = re.compile(
    r"(?i)\b(?:error|fatal|failed|exception|unable to|could ?n[o']t|cannot|invalid|please|must)\b"
    r"|\bis required\b|\bnot been installed\b|\bno (?:\w+ ){1,4}found\b|\bis a directory\b"
    r"|\b(?:is empty|missing|denied|refused|make sure|fail|unsupported|not supported|dumped)\b"
    r"|no such file|\bnot (?:found|initiali[sz]ed|loaded|installed|available|exist)\b|\u274c"
    # In Chinese: error, failed, cannot find, is no command, lacks, does not exist, not found,
    # core dumped, unable to, invalid, not loaded, has not found, please first.
    r"|\u9519\u8bef|\u5931\u8d25|\u627e\u4e0d\u5230|\u4e0d\u662f\u5185\u90e8|\u7f3a\u5c11"
    r"|\u4e0d\u5b58\u5728|\u672a\u627e\u5230|\u6838\u5fc3\u5df2\u8f6c\u50a8"
    r"|\u65e0\u6cd5|\u65e0\u6548|\u672a\u52a0\u8f7d|\u6ca1\u6709\u627e\u5230|\u8bf7\u5148"
)
_ONLY_NOTES = re.compile(
    r"(?i)\b(?:info|debug|warn(?:ing)?|notice)\b|Warning:|\b0 (?:errors?|failed)|error rate"
    r"|\b[IW](?:\d{4} [\d:. ]+)? [\w/.-]+:\d+\]"  # glog's info and warnings, as TensorFlow prints
    r"|^\s*(?:raise|assert|print|return|if|except)\b|\w\(['\"]|^\++ "  # source code, and set -x
    r"|please wait|\b(?:using|will use|instead|from scratch|downloading|creating|ignor(?:ed|ing))\b"
)
_IN_A_LONG_WARNING = re.compile(rb"Warning: ?\r?\n(?:(?!warn\().){0,1500}\Z", re.DOTALL)


def read_complaints(excerpt: Excerpt) -> list[Failure]:
    """List the complaints among a log's last lines that the job did not get over."""
    start = excerpt.text.rfind(b"\n", 0, max(len(excerpt.text) - _LAST_BYTES, 0)) + 1
    end = excerpt.rest_from(start)
    complaints = []
    last = deque((each for each in pieces(end) if each.text.strip()), maxlen=_LAST_LINES)
    is_the_whole_log = len(last) == 1 and end.offset == 0  # whoever gives one line means that one
    for piece in last:
        complains = is_the_whole_log or _COMPLAINS.search(piece.text)
        if not complains or _ONLY_NOTES.search(piece.text):
            continue
        at = piece.offset - end.offset
        if lines.is_warning(end.text, at, at + 1) or lines.outlived(end.text, at, _LAST_BYTES):
            continue
        if _IN_A_LONG_WARNING.search(end.text, 0, at):
            continue
        line = lines.shorten(lines.flatten(piece.text.encode()))
        complaints.append(
            Failure(
                type="Error",
                message=line,
                line=line,
                line_number=piece.line_number,
                offset=piece.offset,
            )
        )
    return complaints
