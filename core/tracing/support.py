"""The declaration that a component's forward path can be traced."""

from typing import Any

_TRACEABLE_CLASSES: set[type] = set()


def traceable[Class: type](component_class: Class) -> Class:
    """Declare that a component class exports to ONNX. A subclass does not inherit the declaration."""
    _TRACEABLE_CLASSES.add(component_class)
    return component_class


def is_traceable(component: Any) -> bool:
    """Return whether the class of `component` was declared `traceable`."""
    return type(component) in _TRACEABLE_CLASSES
