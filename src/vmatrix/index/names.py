"""Find a dotted name in the files of one release, through re-exports, stubs and base classes."""

import ast
import re
from dataclasses import dataclass

from vmatrix.index import arguments, fields
from vmatrix.index.archive import Archive, Unreadable
from vmatrix.index.scope import (
    Binding,
    Function,
    Imported,
    Module,
    class_scope,
    dotted,
    read_module,
    words_of,
)
from vmatrix.index.sought import Presence, Sighting, Sought

MAX_NEW_MODULES = 40
"""How many more files one question may read. Some packages star-import hundreds."""
_MAX_STARS = 60
_MAX_DEPTH = 40


@dataclass(frozen=True, kw_only=True)
class Definition:
    node: Function | ast.ClassDef
    module: Module
    is_method: bool = False
    is_instance: bool = False


@dataclass(frozen=True, kw_only=True)
class Foreign:
    """Something of another distribution or of the standard library."""

    name: str


Target = Module | Definition | Foreign | Presence
"""What a name leads to. Presence.PRESENT is a value whose attributes cannot be followed."""


class _TooFar(Exception):
    """The answer would take too many files."""


class Names:
    """Answers questions about one release. Use it from one thread at a time."""

    def __init__(self, archive: Archive) -> None:
        self.archive = archive
        self._modules: dict[str, Module] = {}
        self._following: set[tuple[object, str]] = set()
        self._allowance = 0

    def find(self, sought: Sought) -> Sighting:
        """Say whether the release has a name, and whether that takes the given arguments."""
        self._allowance = MAX_NEW_MODULES
        try:
            return self._find(sought)
        except (_TooFar, Unreadable, RecursionError):
            return Sighting(presence=Presence.UNKNOWN)

    def is_without(self, path: str, word: str) -> bool:
        """Say whether a file is gone, or surely has no such name, import or keyword in its code."""
        if path not in self.archive.files:
            return self.archive.complete
        try:
            return word not in words_of(self.archive.read(path))
        except (Unreadable, SyntaxError, ValueError, RecursionError, MemoryError):
            return False

    def _find(self, sought: Sought) -> Sighting:
        parts = sought.name.split(".")
        count = len(sought.module.split("."))
        for length in range(1, count + 1):
            module = ".".join(parts[:length])
            if not self.archive.has_module(module):
                return _sighting(self._missing_module(module), f"has no {module}")
        if count == len(parts) and not sought.is_call:
            return Sighting(presence=Presence.PRESENT)

        targets: list[Target] = [self._module(".".join(parts[:count]))]
        for length in range(count, len(parts)):
            # Whether another distribution has the name is not for this release to show.
            own: list[Target] = [
                Presence.PRESENT if isinstance(each, Foreign) else each for each in targets
            ]
            targets = self._attribute_of_each(own, parts[length])
            if all(target is Presence.ABSENT for target in targets):
                return _sighting(Presence.ABSENT, f"has no {'.'.join(parts[: length + 1])}")
        if not sought.is_call:
            return Sighting(presence=max(map(_presence, targets)))
        calls = [self._call(target, sought) for target in targets if target is not Presence.ABSENT]
        return max(calls, key=lambda sighting: sighting.presence)

    # Modules

    def _module(self, name: str) -> Module:
        if name not in self._modules:
            self._modules[name] = self._read_module(name)
        return self._modules[name]

    def _read_module(self, name: str) -> Module:
        path = name.replace(".", "/")
        is_package = f"{path}/__init__.py" in self.archive.files
        stem = f"{path}/__init__" if is_package else path
        if f"{stem}.py" in self.archive.files:
            module = self._parse(name, f"{stem}.py")
        else:  # compiled, or a namespace that other distributions add to
            module = Module(name=name, package=name, is_opaque=True)
        if module.loads_its_stub or module.makes_names:
            self._add_stub(module, path)
        return module

    def _add_stub(self, module: Module, path: str) -> None:
        for stub_path in (f"{path}/__init__.pyi", f"{path}.pyi"):
            if stub_path in self.archive.files:
                stub = self._parse(module.name, stub_path)
                module.bindings = stub.bindings | module.bindings
                module.stars += stub.stars
                module.is_opaque |= stub.is_opaque
                return
        if module.loads_its_stub:  # and that is missing
            module.loads_its_stub = False

    def _parse(self, name: str, path: str) -> Module:
        self._allowance -= 1
        if self._allowance < 0:
            raise _TooFar
        return read_module(name, self.archive.read(path), is_package="/__init__." in path)

    def _missing_module(self, name: str) -> Presence:
        """Judge a module that is no file of the release."""
        if not self.archive.complete or not self.archive.files:
            return Presence.UNKNOWN
        *parents, child = name.split(".")
        for length in range(len(parents), 0, -1):
            parent = ".".join(parents[:length])
            is_namespace = not self._has_code(parent)
            if is_namespace and length < len(parents):
                continue
            folder = parent.replace(".", "/") + "/"
            has_submodules = sum(path.startswith(folder) for path in self.archive.files) > 2
            if self._module(parent).may_make_module(child, has_submodules=has_submodules):
                return Presence.UNKNOWN
        return Presence.ABSENT

    def _has_code(self, module: str) -> bool:
        path = module.replace(".", "/")
        return not self.archive.files.isdisjoint([f"{path}.py", f"{path}/__init__.py"])

    def _import(self, name: str) -> Target:
        if self.archive.has_module(name):
            return self._module(name)
        return Foreign(name=name)

    # Attributes

    def _attribute_of_each(self, targets: list[Target], name: str) -> list[Target]:
        found = [each for target in targets for each in self._attribute(target, name)]
        return list(dict.fromkeys(found))

    def _attribute(self, target: Target, name: str) -> list[Target]:
        """List what `target.name` may be. Never empty."""
        if isinstance(target, Foreign):
            return [Foreign(name=f"{target.name}.{name}")]
        if isinstance(target, Presence):
            return [min(target, Presence.UNKNOWN)]
        if (target, name) in self._following:  # modules import one another
            return self._submodule(target, name) or [Presence.ABSENT]
        if len(self._following) > _MAX_DEPTH:
            raise _TooFar
        self._following.add((target, name))
        try:
            if isinstance(target, Module):
                return self._module_attribute(target, name)
            return self._class_attribute(target, name)
        finally:
            self._following.discard((target, name))

    def _submodule(self, target: Module | Definition, name: str) -> list[Target]:
        if isinstance(target, Module) and self.archive.has_module(f"{target.name}.{name}"):
            return [self._module(f"{target.name}.{name}")]
        return []

    def _module_attribute(self, module: Module, name: str) -> list[Target]:
        found = self._bound(module.bindings.get(name, []), module)
        found += self._submodule(module, name)
        if found:
            return found
        best = Presence.ABSENT
        stars = module.stars
        if len(stars) > _MAX_STARS:
            best, stars = Presence.UNKNOWN, [each for each in stars if _is_named_after(name, each)]
        for star in reversed(stars):
            found = self._starred(star, name)
            if max(map(_presence, found)) is Presence.PRESENT:
                return found
            best = max(best, *map(_presence, found))
        if name in ("__file__", "__path__", "__name__", "__doc__"):
            return [Presence.PRESENT]
        if module.mentions(name) and (module.makes_names or module.runs_code):
            return [Presence.LIKELY]
        if module.makes_names or module.mentions(name) or re.fullmatch(r"__\w+__", name):
            return [max(best, Presence.UNKNOWN)]
        return [best]

    def _starred(self, star: str, name: str) -> list[Target]:
        """List what `from star import *` binds to a name."""
        source = self._import(star)
        if not isinstance(source, Module):
            return [Presence.UNKNOWN]
        if source.withholds(name):
            return [Presence.ABSENT]
        return self._attribute(source, name)

    def _class_attribute(self, owner: Definition, name: str) -> list[Target]:
        node = owner.node
        if not isinstance(node, ast.ClassDef):
            return [Presence.UNKNOWN]
        scope = class_scope(node, owner.module)
        if name in scope.bindings:
            return [_member(binding, owner) for binding in scope.bindings[name]]
        for base in node.bases:
            if dotted(base) == "object":
                continue
            for parent in self._evaluate(base, owner.module):
                found = self._attribute(parent, name)
                if any(isinstance(each, Definition) or each is Presence.PRESENT for each in found):
                    return found
                if any(each is not Presence.ABSENT for each in found):
                    return [Presence.UNKNOWN]
        if name in owner.module.assigned_attributes:
            return [Presence.LIKELY]
        is_dynamic = "__getattr__" in scope.bindings or "setattr(" in owner.module.text
        if is_dynamic or node.decorator_list or node.keywords or name.startswith("__"):
            return [Presence.UNKNOWN]
        return [Presence.ABSENT]

    def _bound(self, bindings: list[Binding], module: Module) -> list[Target]:
        """Follow the bindings of a name. It exists, even where they lead nowhere."""
        found: list[Target] = []
        for binding in bindings:
            if isinstance(binding, Imported):
                found += self._imported(binding)
            elif isinstance(binding, Function | ast.ClassDef):
                found.append(Definition(node=binding, module=module))
            elif binding is None:
                found.append(Presence.PRESENT)
            else:
                found += self._evaluate(binding, module)
        return [Presence.PRESENT if isinstance(each, Presence) else each for each in found]

    def _imported(self, binding: Imported) -> list[Target]:
        source = self._import(binding.module)
        if binding.attribute is None:
            return [source]
        return self._attribute(source, binding.attribute)

    def _evaluate(self, node: ast.expr, module: Module) -> list[Target]:
        """Follow `a.b`, and `Class(...)`, as they are written in a module."""
        if isinstance(node, ast.Call):
            return [_instance(each) for each in self._evaluate(node.func, module)]
        name = dotted(node)
        if name is None:
            return [Presence.PRESENT]
        first, *rest = name.split(".")
        targets = self._attribute(module, first)
        if all(isinstance(each, Presence) for each in targets) and first not in module.bindings:
            targets = [Foreign(name=first)]  # a builtin
        for part in rest:
            targets = self._attribute_of_each(targets, part)
        return targets

    # Calls

    def _call(self, target: Target, sought: Sought) -> Sighting:
        if not isinstance(target, Definition):
            return Sighting(presence=Presence.UNKNOWN)
        if isinstance(target.node, ast.ClassDef):
            return self._construct(target, target.node, sought)
        lack = arguments.refusal(target.node, sought, is_method=target.is_method)
        if lack is None:
            if arguments.are_swallowed(target.node, sought):
                return Sighting(presence=Presence.LIKELY)
            return Sighting(presence=Presence.PRESENT)
        for decorator in target.node.decorator_list:
            if arguments.announces_adapting(decorator, sought):
                return Sighting(presence=Presence.LIKELY)
            if not self._passes_arguments_on(decorator, target.module):
                return Sighting(presence=Presence.UNKNOWN)
        return Sighting(presence=Presence.ABSENT, lack=lack)

    def _construct(self, target: Definition, node: ast.ClassDef, sought: Sought) -> Sighting:
        if not target.is_instance and (found := self._fields(target)) is not None:
            made = fields.init_of(found)
            return self._call(Definition(node=made, module=target.module, is_method=True), sought)
        if target.is_instance or node.decorator_list or node.keywords:
            return Sighting(presence=Presence.UNKNOWN)
        if any(isinstance(each, Definition) for each in self._attribute(target, "__new__")):
            return Sighting(presence=Presence.UNKNOWN)
        calls = [self._call(each, sought) for each in self._attribute(target, "__init__")]
        return max(calls, key=lambda sighting: sighting.presence)

    def _fields(self, target: Target, heirs: tuple[ast.ClassDef, ...] = ()) -> fields.Fields | None:
        """List a dataclass's fields with those it inherits, or a NamedTuple's. None: not known."""
        if not isinstance(target, Definition) or not isinstance(target.node, ast.ClassDef):
            return None
        node = target.node
        own = fields.declared(node)
        if own is None or node in heirs or len(node.bases) > 1:
            return None
        if fields.is_named_tuple(node):
            return None if heirs else own
        if not self._is_a_plain_dataclass(node, target.module):
            return None
        if not node.bases:
            return own
        match self._evaluate(node.bases[0], target.module):
            case [Definition(node=ast.ClassDef() as base) as parent]:
                inherited = self._fields(parent, (*heirs, node))
                return None if inherited is None else fields.with_inherited(own, inherited, base)
        return None

    def _is_a_plain_dataclass(self, node: ast.ClassDef, module: Module) -> bool:
        """Say whether the standard `dataclass` decorates a class, and nothing else alters it."""
        is_a_dataclass = False
        for decorator in node.decorator_list:
            match self._decorator(decorator, module):
                case [Foreign(name="dataclasses.dataclass")] if fields.has_plain_options(decorator):
                    is_a_dataclass = True
                case [Definition(node=function)] if fields.only_documents(function):
                    pass
                case _:
                    return False
        return is_a_dataclass

    def _decorator(self, decorator: ast.expr, module: Module) -> list[Target]:
        """Follow a decorator's name, whether or not it is called with options."""
        named = decorator.func if isinstance(decorator, ast.Call) else decorator
        return self._evaluate(named, module)

    def _passes_arguments_on(self, decorator: ast.expr, module: Module) -> bool:
        """Say whether a decorator surely leaves a function's arguments as they are."""
        for target in self._decorator(decorator, module):
            if isinstance(target, Foreign):
                passes = arguments.is_known_to_pass_on(target.name)
            else:
                passes = isinstance(target, Definition) and arguments.only_passes_on(target.node)
            if not passes:
                return False
        return True


def _is_named_after(name: str, module: str) -> bool:
    """Say whether a name starts with a module's, as WhisperModel does with models.whisper."""
    last = module.rpartition(".")[2]
    return name.replace("_", "").lower().startswith(last.replace("_", ""))


def _member(binding: Binding, owner: Definition) -> Target:
    if isinstance(binding, Function | ast.ClassDef):
        return Definition(node=binding, module=owner.module, is_method=True)
    return Presence.PRESENT


def _instance(target: Target) -> Target:
    if isinstance(target, Definition) and isinstance(target.node, ast.ClassDef):
        return Definition(node=target.node, module=target.module, is_instance=True)
    return Presence.PRESENT


def _presence(target: Target) -> Presence:
    return target if isinstance(target, Presence) else Presence.PRESENT


def _sighting(presence: Presence, lack: str) -> Sighting:
    return Sighting(presence=presence, lack=lack if presence is Presence.ABSENT else "")
