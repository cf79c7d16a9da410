"""The statements that can keep a line from running, in words, and what to do about them."""

import ast
import copy
from collections.abc import Sequence
from dataclasses import dataclass

_LONGEST_QUOTED = 80
_LARGEST_SHOWN = 9999


@dataclass(frozen=True, kw_only=True)
class Guard:
    statement: ast.If | ast.For | ast.While | ast.Try
    part: str
    """The field of it that holds the line, such as "body" or "orelse"."""

    @property
    def is_of_the_main_part(self) -> bool:
        return self.part == "body" and self.asks_for("__name__")

    def asks_for(self, word: str) -> bool:
        return isinstance(self.statement, ast.If) and word in quoted(self.statement.test)

    def holds(self, line: int) -> bool:
        """Say whether another line of the same text stands in the same part."""
        nodes = self.statement.body if self.part == "target" else getattr(self.statement, self.part)
        return bool(nodes[0].lineno <= line <= (nodes[-1].end_lineno or 0))

    def __str__(self) -> str:
        statement = self.statement
        if isinstance(statement, ast.Try):
            return "in an except" if self.part == "handlers" else "inside a try"
        if isinstance(statement, ast.For):
            return f"in the loop over `{quoted(statement.iter)}`"
        if isinstance(statement, ast.While):
            return f"under `while {quoted(statement.test)}`"
        where = "under" if self.part == "body" else "in the else of"
        return f"{where} `if {quoted(statement.test)}`"


def guard_of(node: ast.AST, part: str) -> Guard | None:
    match node, part:
        case ast.If(orelse=[ast.If()]), "orelse":
            return None  # an elif, whose own test says enough
    if isinstance(node, ast.If | ast.Try) and part in ("body", "orelse", "handlers"):
        return Guard(statement=node, part=part)
    if isinstance(node, ast.For | ast.While) and part in ("target", "body"):
        return Guard(statement=node, part=part)
    return None


def condition(guards: Sequence[Guard]) -> str:
    return ", ".join(map(str, guards))


def way_past(guards: Sequence[Guard], name: str, *, is_imported: bool) -> str:
    """Say what to do about a name whose line these guards kept from running."""
    if any(guard.asks_for("TYPE_CHECKING") for guard in guards):
        return f"That part never runs: move it out of the `if`, or quote {name} in annotations."
    if any(guard.is_of_the_main_part for guard in guards):
        return (
            "That part does not run when the file is imported, as by a worker process: pass "
            f"{name} as an argument, or set it above that `if`."
        )
    if is_imported:
        return (
            "That import failed or was passed over. Run it alone, and install or mend what it "
            "lacks; if it works, move it to the top."
        )
    if len(guards) > 1:
        return (
            "Print a word at each of those places to see which the run does not enter, and mend "
            f"the setting, the data or the caught error behind it; or give {name} a value first."
        )
    [guard] = guards
    if isinstance(guard.statement, ast.Try) and guard.part != "handlers":
        return (
            f"That try failed before it set {name}, and its handler went on: run its lines "
            "without the try, and mend the error that they give."
        )
    if isinstance(guard.statement, ast.For):
        return (
            f"The loop never came to that line: see why `{quoted(guard.statement.iter)}` is empty "
            f"or its items are passed over, or give {name} a value before the loop."
        )
    return f"Choose a setting for which such a branch runs, or give {name} a value in every case."


class _WithoutValues(ast.NodeTransformer):
    """A text or a long number in the source may be a secret, which the log did not hold."""

    def visit_Constant(self, node: ast.Constant) -> ast.Constant:
        is_long = isinstance(node.value, int) and node.value > _LARGEST_SHOWN
        return ast.Constant(...) if is_long or isinstance(node.value, str | bytes) else node

    def visit_JoinedStr(self, _node: ast.JoinedStr) -> ast.Constant:
        return ast.Constant(...)


def quoted(expression: ast.expr) -> str:
    """Show code with ... for each text or long number, as those may be secrets."""
    try:
        code = ast.unparse(_WithoutValues().visit(copy.deepcopy(expression)))
    except RecursionError:
        return "..."
    return code if len(code) <= _LONGEST_QUOTED else "..."
