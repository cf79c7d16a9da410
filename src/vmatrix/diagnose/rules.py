"""The schema of matrices/signatures/, and its rows made ready for matching.

docs/diagnose.md explains the keys.
"""

import functools
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta
from packaging.specifiers import SpecifierSet

from vmatrix.diagnose.log.phrases import Phrase, expand, literal
from vmatrix.errors import InputError
from vmatrix.matrix import Matrix
from vmatrix.matrix.load import read_file, toml_names
from vmatrix.matrix.rows import Package, Python, Row, Table, Trap, Variable, When
from vmatrix.model import OS, Record

Kind = Literal["environment", "project", "resource"]
Role = Literal["cause", "generic", "aftermath"]
"""A `generic` message loses to any cause. An `aftermath` follows another process's failure."""
Clue = Literal[
    "kernels", "device", "gpu", "idle-gpu", "driver", "floor", "index", "shapes", "crash", "numpy"
]
Slug = Annotated[str, Meta(pattern=r"^[a-z0-9]+(-[a-z0-9]+)*\Z")]
_BAD_PATTERN = (re.error, OverflowError, ValueError)
_SHORTEST = 6
_HARMLESS = ("slow", "leak", "warning")


class Signature(Row, frozen=True, kw_only=True):
    id: Slug
    cause: Slug | None = None
    """The id, unless several signatures share a cause."""
    kind: Kind
    role: Role = "cause"
    warning: bool = False
    """The program carries on after this message, even if it calls it an error."""
    traps: tuple[str, ...] = ()
    match: tuple[str, ...] = ()
    near: tuple[str, ...] = ()
    unless: tuple[str, ...] = ()
    line: str | None = None
    when: When | None = None
    clue: Clue | None = None
    explains: tuple[Slug, ...] = ()
    problem: str | None = None
    fix: str | None = None
    inference: str | None = None
    """The fix for a job that runs a model and does not train it."""
    undecided: str | None = None
    rebuild: Literal["any", "same", "pair"] | None = None
    torch: SpecifierSet | None = None
    python: Python | None = None
    install: tuple[Package, ...] = ()
    remove: tuple[Package, ...] = ()
    env: dict[Variable, Annotated[str, Meta(pattern=r"^[\w.,:/=+-]*\Z")]] = {}
    run: dict[OS | Literal["any"], tuple[str, ...]] = {}
    inspect: tuple[str, ...] = ()


class Topic(Row, frozen=True, kw_only=True):
    """A kind of failure that every program words in its own way."""

    id: Slug
    cause: Slug | None = None
    kind: Kind
    says: tuple[str, ...] = ()
    unless: tuple[str, ...] = ()
    within: tuple[str, ...] = ()
    code: tuple[str, ...] = ()
    own_words: bool = False
    """It reads the words of a program about speech, which mean other things in numpy or pandas."""
    vague: bool = False
    problem: str
    fix: str
    undecided: str | None = None


class Slip(Row, frozen=True, kw_only=True):
    """A complaint about a value in the project's own line, and the usual edit."""

    says: tuple[str, ...]
    code: str = ""
    problem: str
    step: str


class Echo(Row, frozen=True, kw_only=True):
    """Exceptions that only pass on the failure of something else."""

    match: tuple[str, ...]


class Noise(Row, frozen=True, kw_only=True):
    """Tracebacks that a healthy job prints. A phrase may begin in the last frames."""

    match: tuple[str, ...]
    only_handled: bool = False
    """It is harmless only where a handler caught it, and then failed for a reason of its own."""


class Library(Row, frozen=True, kw_only=True):
    """The names by which a traceback shows that an object or a call is a library's."""

    module: str
    aliases: tuple[str, ...] = ()
    """What it is usually imported as."""
    names: dict[str, tuple[str, ...]] = {}
    """By the module that holds them, classes and functions that no other library has."""


class OwnModules(Row, frozen=True, kw_only=True):
    """Names that projects give their own files and folders, and that are never to be installed."""

    names: tuple[str, ...]
    cloned: bool = False
    """Each is the package of one project, which is used from a clone of its repository."""


class Programs(Row, frozen=True, kw_only=True):
    """Projects that people install and run, whose frames are read as the project's own."""

    modules: tuple[str, ...]
    launchers: bool = False
    """These only start the user's code, and so are never the project."""


class BuildNeed(Row, frozen=True, kw_only=True):
    """What a source build of one of these distributions usually lacks."""

    packages: tuple[str, ...]
    needs: str
    fix: str
    python: Python | None = None
    install: tuple[Package, ...] = ()
    run: dict[OS | Literal["any"], tuple[str, ...]] = {}


class Product(Row, frozen=True, kw_only=True):
    """Files that one step of a voice project's preparation writes."""

    paths: tuple[str, ...]
    """Parts of their paths, in lower case and with forward slashes."""
    step: str
    needs: str


class SignatureFile(Table, frozen=True, kw_only=True):
    format: Literal[1]
    signature: tuple[Signature, ...] = ()
    topic: tuple[Topic, ...] = ()
    slip: tuple[Slip, ...] = ()
    echo: tuple[Echo, ...] = ()
    noise: tuple[Noise, ...] = ()
    library: tuple[Library, ...] = ()
    own_modules: tuple[OwnModules, ...] = ()
    programs: tuple[Programs, ...] = ()
    build_need: tuple[BuildNeed, ...] = ()
    product: tuple[Product, ...] = ()


class Rule(Record, frozen=True, kw_only=True):
    signature: Signature
    traps: tuple[Trap, ...]
    phrases: tuple[Phrase, ...]
    near: tuple[Phrase, ...]
    unless: tuple[Phrase, ...]

    @property
    def cause(self) -> str:
        return self.signature.cause or self.signature.id


class Rules(Record, frozen=True, kw_only=True):
    rules: tuple[Rule, ...]
    topics: tuple[Topic, ...]
    slips: tuple[Slip, ...]
    echoes: tuple[Phrase, ...]
    noise: tuple[Phrase, ...]
    handled_noise: tuple[Phrase, ...]
    libraries: tuple[Library, ...]
    own_modules: frozenset[str]
    cloned_modules: frozenset[str]
    programs: frozenset[str]
    launchers: frozenset[str]
    build_needs: tuple[BuildNeed, ...]
    products: tuple[Product, ...]


def load_rules(matrix: Matrix) -> Rules:
    """Read every folder's signatures. Where two have one id, the earlier folder's holds."""
    traps = {trap.id: trap for trap in matrix.traps}
    rules: dict[str, Rule] = {}
    topics: dict[str, Topic] = {}
    files = []
    for folder in matrix.folders:
        for name in toml_names(folder / "signatures"):
            path = folder / "signatures" / name
            files.append(read_file(path, SignatureFile))
            for signature in files[-1].signature:
                rules.setdefault(signature.id, _checked(signature, traps, path))
            for topic in files[-1].topic:
                topics.setdefault(topic.id, topic)
            if folder != matrix.folders[-1]:  # the bundled patterns are compiled only when needed
                check_patterns(files[-1], path)
    for rule in _stand_ins(traps, rules):
        rules.setdefault(rule.signature.id, rule)

    echoes = _phrases(row for file in files for row in file.echo)
    for rule in rules.values():
        if rule.signature.role == "aftermath":
            echoes += rule.phrases
    noise = [row for file in files for row in file.noise]
    own = [row for file in files for row in file.own_modules]
    programs = [row for file in files for row in file.programs]
    return Rules(
        rules=tuple(rules.values()),
        topics=tuple(sorted(topics.values(), key=lambda topic: topic.vague)),
        slips=tuple(row for file in files for row in file.slip),
        echoes=echoes,
        noise=_phrases(row for row in noise if not row.only_handled),
        handled_noise=_phrases(row for row in noise if row.only_handled),
        libraries=tuple(row for file in files for row in file.library),
        own_modules=frozenset(name for row in own if not row.cloned for name in row.names),
        cloned_modules=frozenset(name for row in own if row.cloned for name in row.names),
        programs=frozenset(name for row in programs if not row.launchers for name in row.modules),
        launchers=frozenset(name for row in programs if row.launchers for name in row.modules),
        build_needs=tuple(row for file in files for row in file.build_need),
        products=tuple(row for file in files for row in file.product),
    )


def _phrases(rows: Iterable[Echo | Noise]) -> tuple[Phrase, ...]:
    return tuple(phrase for row in rows for phrase in expand(row.match) if phrase.anchor)


def _stand_ins(traps: dict[str, Trap], rules: dict[str, Rule]) -> list[Rule]:
    """Make a rule for each harmful trap that has symptoms and that no signature names."""
    linked = {name for rule in rules.values() for name in rule.signature.traps}
    stand_ins = []
    for trap in traps.values():
        if trap.id in linked or trap.effect in _HARMLESS:
            continue
        rule = _rule(_stand_in(trap), traps)
        if rule.phrases and all(phrase.anchor for phrase in rule.phrases):
            stand_ins.append(rule)
    return stand_ins


def _stand_in(trap: Trap) -> Signature:
    kind: Kind = "project" if trap.fixed_by == ("code",) else "environment"
    return Signature(
        id=trap.id,
        kind=kind,
        traps=(trap.id,),
        when=trap.when,
        evidence=trap.evidence,
        source=trap.source,
    )


def _rule(signature: Signature, traps: dict[str, Trap]) -> Rule:
    own = tuple(traps[name] for name in signature.traps if name in traps)
    phrases = (
        *(literal(symptom) for trap in own for symptom in trap.symptoms),
        *expand(signature.match),
    )
    return Rule(
        signature=signature,
        traps=own,
        phrases=tuple(dict.fromkeys(phrases)),
        near=expand(signature.near),
        unless=expand(signature.unless),
    )


def _checked(signature: Signature, traps: dict[str, Trap], path: Path) -> Rule:
    rule = _rule(signature, traps)
    if problem := next(_problems(rule, traps), None):
        raise _invalid(path, "signature", f"{signature.id} {problem}")
    return rule


def check_patterns(file: SignatureFile, path: Path) -> None:
    """Refuse a topic that would match everything, and a topic or a slip that cannot be matched."""
    for topic in file.topic:
        if not topic.says and not topic.within:
            raise _invalid(path, "topic", f"{topic.id} needs says or within")
        patterns = (*topic.says, *topic.unless, *topic.within, *topic.code)
        _refuse_bad_patterns(patterns, path, "topic", topic.id)
    for number, slip in enumerate(file.slip, start=1):
        if not slip.says or not all(slip.says):
            raise _invalid(path, "slip", f"{number} needs says")
        _refuse_bad_patterns((*slip.says, slip.code), path, "slip", str(number))


def _refuse_bad_patterns(patterns: Iterable[str], path: Path, row: str, name: str) -> None:
    for pattern in patterns:
        try:
            re.compile(pattern)
        except _BAD_PATTERN as exc:
            raise _invalid(path, row, f"{name} has a bad regular expression: {exc}") from exc


def search(patterns: Iterable[str], text: str, flags: int = 0) -> re.Match[str] | None:
    """Return the match of the first of a row's regular expressions that has one."""
    return next(filter(None, (_compiled(each, flags).search(text) for each in patterns)), None)


@functools.cache  # there are more of them than re keeps
def _compiled(pattern: str, flags: int) -> re.Pattern[str]:
    return re.compile(pattern, flags)


def filled(wording: str, fields: Mapping[str, str]) -> str:
    """Put each field's text in the place of its {name}. Other braces stay."""
    return re.sub(r"\{(\w+)\}", lambda field: fields.get(field[1], field[0]), wording)


def _invalid(path: Path, row: str, problem: str) -> InputError:
    hint = f"correct that {row}; docs/diagnose.md lists the keys"
    return InputError(f"{path} is not a valid matrix file", cause=f"{row} {problem}", hint=hint)


def _problems(rule: Rule, traps: dict[str, Trap]) -> Iterator[str]:
    signature = rule.signature
    for name in signature.traps:
        if name not in traps:
            yield f"names the trap {name}, which does not exist"
    if not signature.traps and not (signature.problem and signature.fix):
        yield "needs problem and fix, or a trap that has them"
    if not rule.phrases:
        yield "matches nothing"
    if any(len(phrase.anchor) < _SHORTEST for phrase in rule.phrases):
        yield f"has a phrase without {_SHORTEST} letters or digits in a row"
    if not all(phrase.anchor for phrase in (*rule.near, *rule.unless)):
        yield "has a phrase without letters or digits"
    try:
        re.compile(signature.line or "")
    except _BAD_PATTERN as exc:
        yield f"has a bad regular expression in line: {exc}"
