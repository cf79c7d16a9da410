"""The `__init__` that Python writes for a dataclass or a NamedTuple, from its fields."""

import ast
import re

from vmatrix.index.scope import Function, parse

Fields = dict[str, bool]
"""By name and in order: whether a call may leave the field out."""


def is_named_tuple(node: ast.ClassDef) -> bool:
    bases = [ast.unparse(base).removeprefix("typing.") for base in node.bases]
    return bases == ["NamedTuple"] and not node.decorator_list


def makes_a_dataclass(decorator: ast.expr) -> bool:
    """Say whether it is `dataclass`, with no option that changes `__init__`."""
    text = ast.unparse(decorator).removeprefix("dataclasses.")
    return text in ("dataclass", "dataclass(frozen=True)")


def only_documents(decorator: Function | ast.ClassDef) -> bool:
    """Say whether a decorator, or the one that it makes, just sets `__doc__`."""
    match decorator:
        case ast.FunctionDef(body=[ast.FunctionDef() as made, ast.Return(ast.Name(id=name))]):
            return name == made.name and only_documents(made)
        case ast.FunctionDef(
            args=ast.arguments(args=[given]),
            body=[ast.Assign(targets=[target]), ast.Return(ast.Name(id=name))],
        ):
            return name == given.arg and ast.unparse(target) == f"{name}.__doc__"
    return False


def declared(node: ast.ClassDef) -> Fields | None:
    """List the fields in a class's own body. None where the body may change `__init__`."""
    fields: Fields = {}
    for statement in node.body:
        if isinstance(statement, ast.AnnAssign) and isinstance(statement.target, ast.Name):
            is_special = re.search("ClassVar|KW_ONLY", ast.unparse(statement.annotation))
            fields.setdefault(statement.target.id, bool(statement.value or is_special))
        elif _may_change_init(statement):
            return None
    return None if node.keywords else fields


def _may_change_init(statement: ast.stmt) -> bool:
    """Say whether a class's statement writes `__init__`, or adds a field under a condition."""
    if isinstance(statement, ast.If | ast.Try):
        return any(isinstance(node, ast.AnnAssign | Function) for node in ast.walk(statement))
    return getattr(statement, "name", "") in ("__init__", "__new__", "__init_subclass__")


def init_of(fields: Fields) -> Function:
    parameters, default = [], ""
    for name, is_optional in fields.items():
        if is_optional:
            default = "=None"  # and so have all that follow
        parameters.append(name + default)
    [made] = parse(f"def __init__(__self, {', '.join(parameters)}): pass".encode()).body
    assert isinstance(made, ast.FunctionDef)
    return made
