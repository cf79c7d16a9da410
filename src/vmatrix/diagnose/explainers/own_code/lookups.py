"""An index, a key or a count that is not there: which value lacks it, and the usual reason."""

import ast
import re

from vmatrix.diagnose.explainers.own_code.fault import Fault, Site
from vmatrix.diagnose.source.guards import quoted
from vmatrix.diagnose.source.texts import completed, parsed

_DIVIDES = (ast.Div, ast.FloorDiv, ast.Mod)
_NOT_YOURS = "If the code is not yours, update the project."


def index_past_the_end(site: Site) -> Fault | None:
    """Read "index out of range" by what the line indexes, unless that was just empty."""
    if not site.says("IndexError", "^(list|tuple|string) index out of range"):
        return None
    if not site.is_innermost:
        return None
    items = _items_taken(site.code)
    if not items or any(index in ("0", "-1") for _, index in items):
        return None
    shown = " or ".join(f"{value}[{index}]" for value, index in items[:4])
    if all(value.endswith(".shape") for value, _ in items):
        return _fault(
            f"The array has too few axes for {shown}.",
            f"Print its shape before {site.where}. Use only the axes that it has, or add one with "
            "[..., None]; clips of unequal lengths make an array of one axis, so pad them first.",
        )
    if all(index.lstrip("-").isdigit() for _, index in items):
        step = f"Use an index below its len() at {site.where}, or mend the step that fills it."
    else:
        step = (
            f"At {site.where}, let the index run only to that value's own len(), or give the value "
            "an item for each: the count most often comes from another list, or from a setting."
        )
    return _fault(f"{shown} is past the end.", step)


def _items_taken(code: str) -> list[tuple[str, str]]:
    """List each value that a line reads one item of, by no fixed key, with its index."""
    items = []
    for node in _subscripts_read(code):
        is_a_slice = isinstance(node.slice, ast.Slice | ast.Tuple)
        if not is_a_slice and not _is_a_text(node.slice):
            items.append((_shown(node.value), _shown(node.slice)))
    return list(dict.fromkeys(items))


def _subscripts_read(code: str) -> list[ast.Subscript]:
    subscripts = [node for node in _nodes_of(code) if isinstance(node, ast.Subscript)]
    return [node for node in subscripts if isinstance(node.ctx, ast.Load)]


def _shown(node: ast.expr) -> str:
    """Show an expression with its keys, but not with the texts that a call is given."""
    has_a_call = any(isinstance(each, ast.Call) for each in ast.walk(node))
    return quoted(node) if has_a_call else ast.unparse(node)


def _is_a_text(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def _nodes_of(code: str) -> list[ast.AST]:
    tree = parsed(completed(code.removeprefix("el") if code.startswith("elif ") else code))
    return list(ast.walk(tree)) if tree else []


def key_absent(site: Site) -> Fault | None:
    """Name the dict that lacks a key which the line spells out."""
    if site.name != "KeyError" or not site.is_innermost:
        return None
    key = site.failure.headline
    with_that_key = [node for node in _subscripts_read(site.code) if ast.unparse(node.slice) == key]
    holders = {_shown(node.value) for node in with_that_key}
    if len(holders) != 1:
        return None
    [holder] = holders
    return _fault(
        f"{holder} has no key {key}.",
        f"Print its keys before {site.where}, and write this one as it is spelt there. If none is "
        "meant, have the step that makes it add that one, or use .get() where it may be absent.",
    )


def key_not_in_a_reply(site: Site) -> Fault | None:
    """Recognise a key that is looked up in what a server answered."""
    looks_up = re.search(r"\b(resp\w*|reply|result|json\(\))\[", site.code)
    if site.name != "KeyError" or not looks_up or not site.mentions("client|request|http|api"):
        return None
    return Fault(
        cause="server-failed",
        problem=f"A server's reply has no {site.message[:60]}: most often it holds an error.",
        fix=f"Print the reply at {site.where}, and diagnose the server's own output.",
        undecided="This log does not hold the cause.",
    )


def divisor_is_zero(site: Site) -> Fault | None:
    """Name the value that a line divides by, where only one can be zero."""
    if site.name != "ZeroDivisionError" or not site.is_innermost:
        return None
    divisors = set()
    for node in _nodes_of(site.code):
        divisor = _divisor_of(node)
        if divisor and not isinstance(divisor, ast.Constant):
            divisors.add(_shown(divisor))
    if len(divisors) != 1:
        return None
    [shown] = divisors
    return _fault(
        f"{shown} is zero.",
        "If it counts items, see why none came: a wrong folder, a filter that keeps nothing, or "
        f"fewer than one batch. If it may be zero, skip the division at {site.where} then.",
    )


def _divisor_of(node: ast.AST) -> ast.expr | None:
    if isinstance(node, ast.AugAssign) and isinstance(node.op, _DIVIDES):
        return node.value
    if isinstance(node, ast.BinOp) and isinstance(node.op, _DIVIDES):
        return None if _is_a_text(node.left) else node.right  # % also formats a text
    return None


def key_is_a_path(site: Site) -> Fault | None:
    """Recognise a table of file names that is asked with a Windows path."""
    on_windows = site.frame and "\\" in site.frame.file
    if not on_windows or not site.says("KeyError", r"^'[^']*\w\w\\\\\w\w[^']*'$"):
        return None
    return _fault(
        f"The key {site.message[:60]} seems to hold a Windows folder, as where code parts paths "
        "only at /.",
        f"Where the key for {site.where} is made, take the name with os.path.basename(), or write "
        "/ for each backslash.",
    )


def _fault(problem: str, step: str) -> Fault:
    return Fault(cause="project-bug", problem=problem, fix=f"{step} {_NOT_YOURS}", vague=True)
