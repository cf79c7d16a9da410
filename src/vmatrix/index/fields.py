"""The `__init__` that Python writes for a dataclass or a NamedTuple, from its fields."""

import ast
from typing import Literal

from vmatrix.index.scope import Function, dotted, parse

Use = Literal["required", "optional", "refused"]
Fields = dict[str, Use]
"""By name and in order: how `__init__` takes each."""


def is_named_tuple(node: ast.ClassDef) -> bool:
    bases = [ast.unparse(base).removeprefix("typing.") for base in node.bases]
    return bases == ["NamedTuple"] and not node.decorator_list


def has_plain_options(decorator: ast.expr) -> bool:
    """Say whether a use of `dataclass` has no option that changes `__init__`."""
    if not isinstance(decorator, ast.Call):
        return True
    return not decorator.args and all(each.arg == "frozen" for each in decorator.keywords)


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
            if "KW_ONLY" in ast.unparse(statement.annotation) or "kw_only" in _options(statement):
                return None
            fields[statement.target.id] = _use(statement)
        elif _may_change_init(statement):
            return None
    return None if node.keywords else fields


def _use(field: ast.AnnAssign) -> Use:
    options = _options(field)
    if "ClassVar" in ast.unparse(field.annotation) or options.get("init") == "False":
        return "refused"
    has_default = options.keys() & {"default", "default_factory", None} if options else field.value
    return "optional" if has_default else "required"


def _options(field: ast.AnnAssign) -> dict[str | None, str]:
    """Read the keywords of `name: type = field(...)`."""
    value = field.value
    if isinstance(value, ast.Call) and dotted(value.func) in ("field", "dataclasses.field"):
        return {each.arg: ast.unparse(each.value) for each in value.keywords}
    return {}


def with_inherited(own: Fields, inherited: Fields, parent: ast.ClassDef) -> Fields:
    """Join a parent's fields and its heir's. A value in the parent is the heir's default too."""
    assigned = [each.targets for each in parent.body if isinstance(each, ast.Assign)]
    defaults = {dotted(target) for targets in assigned for target in targets}
    defaults |= {name for name, use in inherited.items() if use == "optional"}
    fields = inherited | own
    for name, use in own.items():
        if use == "required" and name in defaults:
            fields[name] = "optional"
    return fields


def _may_change_init(statement: ast.stmt) -> bool:
    """Say whether a class's statement writes `__init__`, or adds a field under a condition."""
    if isinstance(statement, ast.If | ast.Try):
        return any(isinstance(node, ast.AnnAssign | Function) for node in ast.walk(statement))
    return getattr(statement, "name", "") in ("__init__", "__new__", "__init_subclass__")


def init_of(fields: Fields) -> Function:
    parameters, default = [], ""
    for name, use in fields.items():
        if use == "optional":
            default = "=None"  # and so have all that follow
        if use != "refused":
            parameters.append(name + default)
    [made] = parse(f"def __init__(__self, {', '.join(parameters)}): pass".encode()).body
    assert isinstance(made, ast.FunctionDef)
    return made
