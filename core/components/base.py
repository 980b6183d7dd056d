"""The base class of all components."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Self

from earmark.core.arrays import FittedState
from earmark.core.clip import Clip
from earmark.core.components.parameters import Setting, inspect_settings
from earmark.core.networks.weights import Download


@dataclass(frozen=True, kw_only=True)
class Component:
    """One configurable step of a recipe.

    The dataclass fields are its settings. Their names appear in stored recipes, `--set` keys and cache keys,
    so they can't be renamed. The first paragraph of a subclass's docstring is displayed to users.
    """

    role: ClassVar[str]
    name: ClassVar[str]
    version: ClassVar[int] = 1  # Increment it whenever the output changes.
    # Where pretrained weights are read instead of downloaded. It is not a setting, so it is never stored.
    weights_directory: Path | None = field(default=None, repr=False, metadata={"is_setting": False})

    def __post_init__(self) -> None:
        for setting in self.list_settings():
            object.__setattr__(self, setting.name, setting.parse(getattr(self, setting.name)))

    @classmethod
    def list_settings(cls) -> tuple[Setting, ...]:
        """Return the declaration of each setting, in field order."""
        component_class: type = cls  # mypy does not accept type[Self] as a hashable cache key.
        return inspect_settings(component_class)

    @classmethod
    def get_legacy_values(cls) -> dict[str, Any]:
        """Return the value of each setting that stored JSON may omit."""
        return {
            setting.name: setting.param.legacy
            for setting in cls.list_settings()
            if setting.param.legacy is not None
        }

    @classmethod
    def get_summary(cls) -> str:
        """Return the first paragraph of the class docstring, as one line."""
        first_paragraph = (inspect.getdoc(cls) or "").split("\n\n")[0]
        return " ".join(first_paragraph.split())

    def get_values(self) -> dict[str, Any]:
        """Return the value of each setting, by name."""
        return {setting.name: getattr(self, setting.name) for setting in self.list_settings()}

    def with_settings(self, **values: Any) -> Self:
        """Return a copy with these settings parsed, validated and replaced."""
        return replace(self, **values)

    def resolve_auto_settings(self, clips: Sequence[Clip]) -> Self:
        """Return a copy whose automatic settings are fitted to the training `clips`."""
        return self

    def describe_missing_dependency(self) -> str:
        """Return a sentence that names a required package which is not installed, or an empty string."""
        return ""

    def get_download(self) -> Download | None:
        """Return the pretrained weights that this component requires, if any."""
        return None

    def summarize_artifacts(self, artifacts: FittedState) -> dict[str, float]:
        """Return the entries that this component adds to the summary of a run with these `artifacts`."""
        return {}

    def to_json(self) -> dict[str, Any]:
        """Return the stored form, which omits each setting that has its legacy value."""
        legacy_values = self.get_legacy_values()
        settings = {
            name: value
            for name, value in self.get_values().items()
            if name not in legacy_values or value != legacy_values[name]
        }
        return {"name": self.name, "version": self.version, "settings": settings}
