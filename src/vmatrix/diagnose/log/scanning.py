"""One pass over a log, in constant memory: where each signature's messages occur."""

import itertools
import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator

from ahocorasick_rs import BytesAhoCorasick, Implementation

from vmatrix.diagnose.log import lines
from vmatrix.diagnose.log.blocks import MARGIN, Block, Blocks
from vmatrix.diagnose.log.pauses import pauses
from vmatrix.diagnose.log.phrases import Phrase, Positions, any_in, letters
from vmatrix.diagnose.rules import Rule, Rules
from vmatrix.model import Record

EXAMINED = 8
"""Of each signature, the first and the last so many occurrences are read closely."""
_KEPT = 2
"""Of the blocks that hold a traceback, the first and the last so many are kept."""
_ENDS = 2**15
_NAME_GOES_ON = re.compile(rb"\.?\w")
_TRACEBACK = letters(b"most recent call last")


class Hit(Record, frozen=True, kw_only=True):
    """One occurrence of a signature's message."""

    rule: Rule
    order: int
    """Of the rule."""
    offset: int
    length: int
    """Of the message, in letters."""
    line_number: int
    line: str
    tone: lines.Tone
    outlived: bool
    before: bytes
    after: bytes
    """From the start of the message on."""


class Stop(Record, frozen=True, kw_only=True):
    """The last exception of a log."""

    offset: int
    line_number: int
    line: str


class Excerpt(Record, frozen=True, kw_only=True):
    """An unbroken stretch of the cleaned log."""

    text: bytes
    offset: int
    line_number: int

    def rest_from(self, start: int) -> "Excerpt":
        """Return what follows a position in its text."""
        line_number = self.line_number + self.text.count(b"\n", 0, start)
        return Excerpt(text=self.text[start:], offset=self.offset + start, line_number=line_number)

    def from_line(self, line_number: int) -> "Excerpt | None":
        """Return one of the log's lines and what follows it. None: it does not start in here."""
        above = line_number - self.line_number
        if not 0 < above <= self.text.count(b"\n"):
            return None
        rest = self.text.split(b"\n", above)[-1]
        return self.rest_from(len(self.text) - len(rest))


class Scan(Record, frozen=True, kw_only=True):
    """All that is kept of a log."""

    hits: tuple[Hit, ...]
    stop: Stop | None
    head: bytes
    tail: bytes
    excerpts: tuple[Excerpt, ...]
    """Its end, and the stretches that hold its first and last tracebacks."""
    pauses: tuple[int, ...]
    """The numbers of the last few lines that came after an hour's silence."""

    def excerpt_at(self, offset: int) -> Excerpt:
        """Find the excerpt that holds something that was read from one."""
        return [each for each in self.excerpts if each.offset <= offset][-1]

    def rest_from(self, offset: int) -> Excerpt:
        """Return what follows an offset of the cleaned log, to the end of its excerpt."""
        excerpt = self.excerpt_at(offset)
        return excerpt.rest_from(offset - excerpt.offset)


class Span(Record, frozen=True, kw_only=True, order=True):
    """Where a phrase lies among the letters of a block."""

    start: int
    end: int
    closed: bool


class Automaton:
    """Finds the longest piece of every phrase at once (Aho-Corasick), however many there are."""

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        owners: dict[bytes, list[tuple[int, Phrase]]] = defaultdict(list, {_TRACEBACK: []})
        for order, rule in enumerate(rules.rules):
            for phrase in rule.phrases:
                owners[phrase.anchor].append((order, phrase))
        self._owners = list(owners.values())
        self._automaton = BytesAhoCorasick(list(owners), implementation=Implementation.DFA)

    def search(self, text: bytes) -> tuple[dict[int, list[Phrase]], bool]:
        """Return, by rule, the phrases that may be in `text`, and whether a traceback is."""
        matches = self._automaton.find_matches_as_indexes(text, overlapping=True)
        found = {match[0] for match in matches}
        present: dict[int, list[Phrase]] = defaultdict(list)
        for index in found:
            for order, phrase in self._owners[index]:
                present[order].append(phrase)
        return present, 0 in found


class Scanner:
    """Reads one log as it is written: `feed` it each piece, then call `finish` once."""

    def __init__(self, automaton: Automaton) -> None:
        self._automaton = automaton
        self._rules = automaton.rules.rules
        self._blocks = Blocks()
        self._head = b""
        self._hits: list[Hit] = []
        self._examined: Counter[int] = Counter()
        self._latest: dict[int, Block] = {}
        self._first_kept: list[Block] = []
        self._last_kept: deque[Block] = deque(maxlen=_KEPT)
        self._traceback_may_go_on = False

    def feed(self, data: bytes) -> None:
        """Take the next bytes of the log, in pieces of any size."""
        for block in self._blocks.feed(data):
            self._read(block)

    def finish(self) -> Scan:
        """Read what is left, and return what the log holds."""
        for block in self._blocks.finish():
            self._read(block)
        for order, latest in self._latest.items():
            view, rule = _View(latest), self._rules[order]
            self._hits += view.hits(rule, order, view.spans(rule.phrases, None)[-EXAMINED:])
        longer_than_head = block.offset + block.end > _ENDS
        return Scan(
            hits=tuple(self._hits),
            stop=_stop(block, self._automaton.rules),
            head=self._head,
            tail=block.text[-_ENDS:] if longer_than_head else b"",
            excerpts=_excerpts([*self._first_kept, *self._last_kept, block]),
            pauses=pauses(self._blocks.uncleaned_end, last_line=block.line_at(len(block.text))),
        )

    def _read(self, block: Block) -> None:
        self._head = self._head or block.text[:_ENDS]
        view = _View(block)
        candidates, has_traceback = self._automaton.search(view.letters)
        for order, phrases in candidates.items():
            left = EXAMINED - self._examined[order]
            spans = view.spans(phrases, left + 1)
            self._hits += view.hits(self._rules[order], order, spans[:left])
            self._examined[order] += len(spans[:left])
            if len(spans) > left:
                self._latest[order] = block
        if has_traceback or self._traceback_may_go_on:
            kept = self._first_kept if len(self._first_kept) < _KEPT else self._last_kept
            kept.append(block)
        self._traceback_may_go_on = has_traceback


def _excerpts(blocks: list[Block]) -> tuple[Excerpt, ...]:
    """Join the blocks that follow one another."""
    excerpts: list[Excerpt] = []
    for block in blocks:
        if excerpts and block.offset <= excerpts[-1].offset + len(excerpts[-1].text):
            last = excerpts.pop()
            text = last.text[: block.offset - last.offset] + block.text
            excerpts.append(Excerpt(text=text, offset=last.offset, line_number=last.line_number))
        else:
            excerpts.append(Excerpt(text=block.text, offset=block.offset, line_number=block.line))
    return tuple(excerpts)


def _stop(block: Block, rules: Rules) -> Stop | None:
    at = next(lines.exceptions(block.text, rules.echoes), None)
    if at is None:
        return None
    line = lines.quote(block.text, at, at + 5)
    return Stop(offset=block.offset + at, line_number=block.line_at(at), line=line)


class _View:
    """A block beside its letters."""

    def __init__(self, block: Block) -> None:
        self.block = block
        self.letters = letters(block.text)
        self._start = len(letters(block.text[: block.start]))
        self._end = len(self.letters) - len(letters(block.text[block.end :]))
        self._positions: Positions | None = None

    def spans(self, phrases: Iterable[Phrase], most: int | None) -> list[Span]:
        found = set()
        for phrase in phrases:
            for start, end in itertools.islice(phrase.spans(self.letters, self._start), most):
                if start < self._end:
                    found.add(Span(start=start, end=end, closed=phrase.closed))
        return sorted(found)[:most]

    def hits(self, rule: Rule, order: int, spans: Iterable[Span]) -> Iterator[Hit]:
        for span in spans:
            if hit := self._hit(rule, order, span):
                yield hit

    def _hit(self, rule: Rule, order: int, span: Span) -> Hit | None:
        """Read one occurrence closely. None where one of the rule's guards refuses it."""
        text = self.block.text
        self._positions = self._positions or Positions(text)
        start, end = self._positions[span.start], self._positions[span.end - 1] + 1
        if span.closed and _NAME_GOES_ON.match(text, end):
            return None
        tone = lines.tone(text, start, end)
        if tone is None:
            return None

        before, after = text[max(start - MARGIN, 0) : start], text[start : start + MARGIN]
        around = letters(before + after)
        if any_in(rule.unless, around) or (rule.near and not any_in(rule.near, around)):
            return None
        line = lines.quote(text, start, end)
        if not re.search(rule.signature.line or "", line):
            return None
        outlived = lines.outlived(text, end, MARGIN)
        is_only_printed = tone == "plain" and outlived
        return Hit(
            rule=rule,
            order=order,
            offset=self.block.offset + start,
            length=span.end - span.start,
            line_number=self.block.line_at(start),
            line=line,
            tone="warning" if rule.signature.warning or is_only_printed else tone,
            outlived=outlived,
            before=before,
            after=after,
        )
