"""Whether a function takes the arguments of a call."""

import ast
import re

from vmatrix.index.scope import Function, dotted
from vmatrix.index.sought import Sought

_PASSING_ON = re.compile(
    r"(staticmethod|classmethod|(functools|contextlib|abc|typing|typing_extensions|numba)\.[\w.]+"
    r"|torch\.(no_grad|inference_mode|enable_grad|jit\.\w+))"
)
_ADAPTING = re.compile(r"positional|kwarg|keyword|rename|alias|legacy|compat|_args?\b|_param")


def refusal(function: Function, sought: Sought, *, is_method: bool) -> str | None:
    """Say how a function's signature refuses a call. None where it takes it."""
    signature = function.args
    names = {parameter.arg for parameter in (*signature.args, *signature.kwonlyargs)}
    if signature.kwarg is None:
        for keyword in sought.keywords:
            if keyword not in names:
                return f"takes no argument {keyword} in {sought.name}"

    limit = len(signature.posonlyargs) + len(signature.args)
    decorators = {dotted(decorator) for decorator in function.decorator_list}
    # A plain method that is called through its class is given `self` by the caller.
    if is_method and (function.name == "__init__" or "classmethod" in decorators):
        limit -= 1
    if signature.vararg is not None or sought.positional <= limit:
        return _missing_argument(function, sought, is_method=is_method)
    if limit <= 0:
        return f"takes the arguments of {sought.name} only by keyword"
    return f"takes only {limit} of the arguments of {sought.name} by position"


def _missing_argument(function: Function, sought: Sought, *, is_method: bool) -> str | None:
    """Name a required parameter that a call leaves out."""
    signature = function.args
    by_position = [parameter.arg for parameter in (*signature.posonlyargs, *signature.args)]
    required = by_position[: len(by_position) - len(signature.defaults)]
    by_keyword = zip(signature.kwonlyargs, signature.kw_defaults, strict=True)
    required += [parameter.arg for parameter, default in by_keyword if default is None]

    left_out = set(sought.omits)
    is_constructor = is_method and function.name == "__init__"
    # A decorator may supply arguments, and so does the object that a method is called on.
    if sought.is_whole_call and not function.decorator_list and (is_constructor or not is_method):
        given = {*by_position[: sought.positional + is_constructor], *sought.keywords}
        left_out = set(required) - given
    for name in required:
        if name in left_out:
            return f"requires the argument {name} in {sought.name}"
    return None


def are_swallowed(function: Function, sought: Sought) -> bool:
    """Say whether a keyword lands in `**kwargs`, where the body may still refuse it."""
    names = {parameter.arg for parameter in (*function.args.args, *function.args.kwonlyargs)}
    return not names.issuperset(sought.keywords)


def announces_adapting(decorator: ast.expr, sought: Sought) -> bool:
    """Say whether a decorator looks like one that keeps an old way of calling alive."""
    text = ast.unparse(decorator)
    if any(re.search(rf"\b{re.escape(keyword)}\b", text) for keyword in sought.keywords):
        return True
    return bool(sought.positional) and "positional" in text.partition("(")[0]


def is_known_to_pass_on(decorator: str) -> bool:
    """Say whether a decorator from outside the release is known to leave arguments alone."""
    return bool(_PASSING_ON.fullmatch(decorator))


def only_passes_on(decorator: Function | ast.ClassDef) -> bool:
    """Say whether a decorator's code does nothing with `*args` and `**kwargs` but hand them on."""
    if _ADAPTING.search(decorator.name.lower()):
        return False
    if isinstance(decorator, Function) and _leaves_it_to_another(decorator):
        return False
    for function in ast.walk(decorator):
        if isinstance(function, Function) and function.name != "__init__":
            if _looks_at_arguments(function):
                return False
            if function is not decorator and _has_a_signature_of_its_own(function):
                return False
    return True


def _leaves_it_to_another(decorator: Function) -> bool:
    """Say whether a decorator returns what other code makes of the function, with no wrapper."""
    inner = [node for node in ast.walk(decorator) if node is not decorator]
    if any(isinstance(node, Function) and (node.args.vararg or node.args.kwarg) for node in inner):
        return False
    return any(isinstance(node, ast.Return) and isinstance(node.value, ast.Call) for node in inner)


def _looks_at_arguments(function: Function) -> bool:
    gathered = {each.arg for each in (function.args.vararg, function.args.kwarg) if each}
    handed_on, read = set(), set()
    for node in ast.walk(function):
        if isinstance(node, ast.Starred) or (isinstance(node, ast.keyword) and node.arg is None):
            handed_on.add(node.value)
        elif isinstance(node, ast.Name) and node.id in gathered:
            read.add(node)
    return not read <= handed_on


def _has_a_signature_of_its_own(function: Function) -> bool:
    """Say whether an inner function names parameters beyond `self` and the decorated function."""
    return len(function.args.args) + len(function.args.kwonlyargs) > 2 or (
        bool(function.args.kwonlyargs) or bool(function.args.defaults)
    )
