"""Declaration, parsing and validation of component settings."""

import math
from dataclasses import dataclass, fields
from functools import cache
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints
lazy from configparser import ConfigParser

from earmark.core.errors import EarmarkError

_UNITS_BY_SUFFIX = frozendict(hz="Hz", s="s", ms="ms", db="dB", percent="%")


@dataclass(frozen=True, kw_only=True)
class Param:
    """The metadata of a setting, declared as `Annotated[type, Param(...)]`.

    Attributes:
        help: The description that users see.
        min: Inclusive lower bound of a numeric value.
        max: Inclusive upper bound of a numeric value.
        unit: The unit that the form displays, such as "Hz".
        advanced: Whether the form lists the setting among the advanced ones.
        hidden: Whether training sets the value, so that the form omits it.
        sweep: The values that a sweep compares by default.
        legacy: For a setting added after a release, the value that reproduces the earlier behavior. It is
            stored by omitting the key, so earlier models keep their JSON and their cache key.
    """

    help: str
    min: float = -math.inf
    max: float = math.inf
    unit: str = ""
    advanced: bool = False
    hidden: bool = False
    sweep: tuple[Any, ...] = ()
    legacy: Any = None


@dataclass(frozen=True, kw_only=True)
class Setting:
    """A field of a component. If `is_sequence`, its value is a tuple of `type`."""

    name: str
    type: type
    is_sequence: bool
    choices: tuple[Any, ...]
    param: Param

    @property
    def title(self) -> str:
        """The name in words, with its unit."""
        return format_setting_name(self.name, self.param.unit)

    def parse(self, value: Any) -> Any:
        """Convert a Python, JSON or text `value` to the declared type, or raise `EarmarkError`."""
        try:
            if self.is_sequence:
                return tuple(map(self._parse_scalar, _split_items(value)))
            return self._parse_scalar(value)
        except ValueError, KeyError:
            raise EarmarkError(
                f"The setting {self.name} must be {self.format_allowed_values()}, not {value!r}."
            ) from None

    def format_allowed_values(self) -> str:
        """Return the constraint as a noun phrase, such as "a whole number from 1 to 50"."""
        if self.choices:
            return "one of " + ", ".join(map(str, self.choices))
        if self.type is bool:
            return "true or false"
        if self.type is str:
            return "text"
        noun = "whole number" if self.type is int else "number"
        subject = f"a list of {noun}s" if self.is_sequence else f"a {noun}"
        return f"{subject} from {self.param.min:g} to {self.param.max:g}"

    def get_sweep_values(self) -> tuple[Any, ...]:
        """Return the values that a sweep compares by default; possibly none."""
        boolean_values = (False, True) if self.type is bool else ()
        return self.param.sweep or self.choices or boolean_values

    def _parse_scalar(self, value: Any) -> Any:
        if self.type is bool and isinstance(value, bool):
            return value
        text = str(value).strip()
        if self.choices:
            return {str(choice).lower(): choice for choice in self.choices}[text.lower()]
        if self.type is bool:
            return ConfigParser.BOOLEAN_STATES[text.lower()]
        if self.type is str:
            return text
        number = float(text)
        is_in_range = math.isfinite(number) and self.param.min <= number <= self.param.max
        if not is_in_range or number != self.type(number):
            raise ValueError(text)
        return self.type(number)


def format_setting_name(name: str, unit: str = "") -> str:
    """Return a title such as "Rate (Hz)" for `rate_hz`. Without `unit`, the suffix of `name` gives it."""
    *words, suffix = name.split("_")
    suffix_unit = _UNITS_BY_SUFFIX.get(suffix, "") if words else ""
    title = " ".join(words if suffix_unit else [*words, suffix]).capitalize()
    return f"{title} ({unit or suffix_unit})" if unit or suffix_unit else title


def _split_items(value: Any) -> list[Any]:
    if isinstance(value, str):
        return list(value.replace(",", " ").split())
    return list(value) if isinstance(value, list | tuple) else [value]


@cache
def inspect_settings(component_class: type) -> tuple[Setting, ...]:
    """Return a `Setting` for each field of the dataclass `component_class`."""
    hints = get_type_hints(component_class, include_extras=True)
    return tuple(
        _create_setting(field.name, hints[field.name])
        for field in fields(component_class)
        if field.metadata.get("is_setting", True)
    )


def _create_setting(name: str, hint: Any) -> Setting:
    value_type = hint
    param = Param(help="")
    if get_origin(hint) is Annotated:
        value_type, param = get_args(hint)
    is_sequence = get_origin(value_type) is tuple
    choices = get_args(value_type) if get_origin(value_type) is Literal else ()
    if choices:
        value_type = type(choices[0])
    elif is_sequence:
        value_type = get_args(value_type)[0]
    return Setting(name=name, type=value_type, is_sequence=is_sequence, choices=choices, param=param)
