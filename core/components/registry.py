"""Registration and discovery of components.

The registry is process-wide, and each module registers its components as it is imported. A lookup imports the
`earmark.plugins` entry points, and only as many built-in modules as it needs.
"""

import importlib
import inspect
import pkgutil
from functools import cache
from typing import Any
lazy from importlib.metadata import entry_points

from earmark.core.components.base import Component
from earmark.core.errors import EarmarkError

# Each role, as stored in recipes, and the subpackage that contains its components.
ROLE_PACKAGES = frozendict(
    preparation="preprocessors",
    view="transforms",
    extractor="extractors",
    pooling="pooling",
    augmenter="augmenters",
    classifier="classifiers",
    detector="detectors",
)
ROLES = tuple(ROLE_PACKAGES)

_classes_by_role: dict[str, dict[str, type[Any]]] = {role: {} for role in ROLES}


def register[T: Component](component_class: type[T]) -> type[T]:
    """Make a component available by its `name`. Use it as a class decorator, above `@dataclass`."""
    role = component_class.role
    name = component_class.name
    if inspect.isabstract(component_class):
        missing_methods = ", ".join(sorted(vars(component_class)["__abstractmethods__"]))
        raise EarmarkError(f"The {role} {name} must implement these methods: {missing_methods}.")
    if not _is_builtin(component_class):
        _import_builtin_modules(role)  # Their names are reserved.
    existing_class = _classes_by_role[role].get(name)
    if existing_class and existing_class.__module__ != component_class.__module__:
        raise EarmarkError(f"There is already a {role} called {name}. Choose another name.")
    _classes_by_role[role][name] = component_class
    return component_class


def iterate_components(role: str) -> dict[str, type[Any]]:
    """Return the component classes of `role` by name: the built-in ones by module, then those of plug-ins."""
    _import_builtin_modules(role)
    _load_entry_points()
    builtin_classes = filter(_is_builtin, list(_classes_by_role[role].values()))
    classes = {item.name: item for item in sorted(builtin_classes, key=lambda item: item.__module__)}
    return classes | list_external_components(role)


def list_external_components(role: str) -> dict[str, type[Any]]:
    """Return the component classes of `role` that are defined outside the built-in modules, by name."""
    _load_entry_points()
    classes = _classes_by_role[role].copy()  # Another thread may be importing a module.
    return {name: item for name, item in classes.items() if not _is_builtin(item)}


def get_component_class(role: str, name: str) -> type[Any]:
    """Return the component class of `role` called `name`, or raise `EarmarkError`."""
    module_name = f"{_get_package_name(role)}.{str(name).replace('-', '_')}"
    if module_name in _list_builtin_modules(role):  # Most components are named after their module.
        importlib.import_module(module_name)
    classes = _classes_by_role[role] if name in _classes_by_role[role] else iterate_components(role)
    if name not in classes:
        raise EarmarkError(f"There is no {role} called {name!r}. Choose from: {', '.join(classes)}.")
    return classes[name]


def deserialize_component(role: str, stored: dict[str, Any]) -> Any:
    """Return the component of `role` that `Component.to_json` stored."""
    component_class = get_component_class(role, stored["name"])
    if stored["version"] != component_class.version:
        raise EarmarkError(
            f"This was made with version {stored['version']} of the {role} {component_class.name}, "
            f"and version {component_class.version} is installed. Update Earmark or the plug-in."
        )
    return component_class(**component_class.get_legacy_values() | stored["settings"])


def _get_package_name(role: str) -> str:
    return f"{__package__}.{ROLE_PACKAGES[role]}"


def _is_builtin(component_class: type[Any]) -> bool:
    return component_class.__module__ in _list_builtin_modules(component_class.role)


@cache
def _list_builtin_modules(role: str) -> tuple[str, ...]:
    package = importlib.import_module(_get_package_name(role))
    return tuple(module.name for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."))


@cache
def _import_builtin_modules(role: str) -> None:
    for module_name in _list_builtin_modules(role):
        importlib.import_module(module_name)


@cache
def _load_entry_points() -> None:
    for entry_point in entry_points(group="earmark.plugins"):
        entry_point.load()
