"""Read from a failure what was missing: a module, a name, or an argument."""

import ast
import builtins
import re
import warnings
from collections.abc import Iterator
from pathlib import Path

from vmatrix.errors import InputError
from vmatrix.files import read_bytes
from vmatrix.index.scope import dotted
from vmatrix.index.sought import Sought
from vmatrix.model import Record
from vmatrix.project.source.facts import SourceFacts

_NO_MODULE = r"No module named '?([\w.]+)"
_NO_IMPORT = r"cannot import name '(\w+)' from '([\w.]+)'"
_NO_ATTRIBUTE = r"(?<!initialized )module ['\"]?([\w.]+)['\"]? has no attribute ['\"]?(\w+)"
_NO_MEMBER = r"(?:'(\w+)' object|type object '(\w+)') has no attribute '(\w+)'"
_NO_KEYWORD = r"([\w.]+)\(\) got an unexpected keyword argument '(\w+)'"
_NO_POSITION = r"([\w.]+)\(\) takes (?:from \d+ to )?\d+ positional arguments? but (\d+) "
_NOT_GIVEN = r"([\w.]+)\(\) missing \d+ required (?:positional|keyword-only) arguments?: (.*)"
_CONSTRUCTORS = ("__init__", "__new__")


class Failure(Record, frozen=True, kw_only=True):
    """An exception, from the project check or from a log."""

    error: str
    """Its type and message, as Python prints them."""
    module: str | None = None
    """The module that is missing, where the caller knows. Otherwise `error` is read."""
    name: str | None = None
    """The dotted name that is missing or that was called, where the caller knows."""
    frames: tuple[str, ...] = ()
    """The traceback's files, outermost first. Those that exist here are read."""
    code: str | None = None
    """The line that failed."""


def missing_module(failure: Failure) -> str | None:
    if match := re.search(_NO_MODULE, failure.error):
        return match[1].rstrip(".")
    # With any other ImportError the module was found, and it is something in it that failed.
    return None if "Error" in failure.error or failure.name else failure.module


def missing_names(failure: Failure, facts: SourceFacts | None) -> list[Sought]:
    """List what the failure may have lacked, likeliest first. Empty for other kinds of error."""
    error = failure.error
    if match := re.search(_NO_IMPORT, error):
        return [Sought(name=f"{match[2]}.{match[1]}", module=match[2])]
    if match := re.search(_NO_ATTRIBUTE, error):
        return [Sought(name=f"{match[1]}.{match[2]}")]
    if match := re.search(_NO_MEMBER, error):
        owners = _spelled_out(match[1] or match[2], failure, facts)
        return [Sought(name=f"{owner}.{match[3]}") for owner in owners]
    if match := re.search(_NO_KEYWORD, error):
        names = _called(match[1], failure, facts)
        return [Sought(name=name, keywords=(match[2],)) for name in names]
    if match := re.search(_NO_POSITION, error):
        given = int(match[2]) - match[1].endswith(_CONSTRUCTORS)  # Python counts `self`
        return [Sought(name=name, positional=given) for name in _called(match[1], failure, facts)]
    if match := re.search(_NOT_GIVEN, error):
        omits = tuple(re.findall(r"'(\w+)'", match[2]))
        return [Sought(name=name, omits=omits) for name in _called(match[1], failure, facts)]
    if not re.match(r"[\w.]*(Attribute|Import)Error", error):
        return []
    # A package's own wording: it usually quotes the name.
    names = [failure.name] if failure.name and "." in failure.name else []
    for word in re.findall(r"[`'\"](?:\w+[.:])*(\w+)[`'\"]", error)[:1]:
        names += _spelled_out(word, failure, facts)
    return [Sought(name=name) for name in dict.fromkeys(names)]


def possible_members(failure: Failure, facts: SourceFacts | None) -> list[str]:
    """Place a missing member's class in each module that the code uses, where it names no class.

    Most of these do not exist: of `pandas.DataFrame.append` and `numpy.DataFrame.append`, one.
    """
    match = re.search(_NO_MEMBER, failure.error)
    if match is None or hasattr(builtins, match[1] or match[2]) or match[1] == "NoneType":
        return []
    modules = [name.rpartition(".")[0] or name for name in _names_in_reach(failure, facts)]
    return [f"{module}.{match[1] or match[2]}.{match[3]}" for module in dict.fromkeys(modules)]


def _called(function: str, failure: Failure, facts: SourceFacts | None) -> list[str]:
    """Spell out the function of a TypeError: `mel`, `Trainer.__init__`, or only `__init__`."""
    owner, _, method = function.rpartition(".")
    if method not in _CONSTRUCTORS:
        if not owner:
            return _spelled_out(method, failure, facts)
        return [f"{name}.{method}" for name in _spelled_out(owner, failure, facts)]
    # The class that was called may inherit this `__init__`, so the line is asked too.
    classes = [owner, *re.findall(r"\b([A-Z]\w*)\(", failure.code or "")]
    names = [name for each in classes if each for name in _spelled_out(each, failure, facts)]
    return list(dict.fromkeys([*names, *filter(None, [failure.name])]))


def _spelled_out(last: str, failure: Failure, facts: SourceFacts | None) -> list[str]:
    """List the dotted names that end in a word, among those that the failing code can mean."""
    names = _names_in_reach(failure, facts)
    names += re.findall(r"[A-Za-z_][\w.]*", failure.code or "")
    return list(dict.fromkeys(name for name in names if name.endswith(f".{last}")))


def _names_in_reach(failure: Failure, facts: SourceFacts | None) -> list[str]:
    """List what the failing files and the project use of other modules, nearest first."""
    names = [failure.name] if failure.name else []
    for file in reversed(failure.frames[-4:]):
        names += _names_used_in(Path(facts.root if facts else "", file))
    if facts is not None:
        names += [use.name for use in facts.uses]
    return names


def _names_used_in(path: Path) -> Iterator[str]:
    """Yield what a file imports, and each attribute that it takes of that."""
    try:
        if path.suffix != ".py" or not path.is_file():
            return
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(read_bytes(path, "a file of the traceback"))
    except (InputError, OSError, SyntaxError, ValueError, RecursionError, MemoryError):
        return
    aliases = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                top = alias.name.partition(".")[0]
                aliases[alias.asname or top] = alias.name if alias.asname else top
        elif isinstance(node, ast.ImportFrom) and not node.level:
            for alias in node.names:
                aliases[alias.asname or alias.name] = f"{node.module}.{alias.name}"
    yield from aliases.values()
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            first, _, rest = (dotted(node) or "").partition(".")
            if first in aliases:
                yield f"{aliases[first]}.{rest}"
