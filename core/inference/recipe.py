"""Recipes: the components that turn a waveform into a prediction, with their settings."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from earmark.core.clip import Clip
from earmark.core.components.augmenters.base import Augmenter
from earmark.core.components.base import Component
from earmark.core.components.classifiers.base import Classifier
from earmark.core.components.extractors.base import Extractor
from earmark.core.components.parameters import Setting
from earmark.core.components.pooling.base import Pooling
from earmark.core.components.preprocessors.base import Preprocessor
from earmark.core.components.registry import deserialize_component, get_component_class
from earmark.core.components.transforms.base import Transform, Variant
from earmark.core.errors import EarmarkError

# The roles that have at most one component. Each is also a field of `Recipe` and a key of its JSON.
_SINGLE_ROLES = ("preparation", "extractor", "pooling", "augmenter", "classifier")
_OPTIONAL_ROLES = ("pooling", "augmenter")
_NO_COMPONENT = "none"


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """A complete configuration, derived from the method `name`.

    The field names are also override keys and stored keys, so they can't be renamed. `pooling` is set if, and
    only if, the extractor gives sequences and the classifier takes vectors.
    """

    name: str
    preparation: Preprocessor
    views: tuple[Transform, ...] = ()
    extractor: Extractor
    pooling: Pooling | None = None
    augmenter: Augmenter | None = None
    classifier: Classifier

    def __post_init__(self) -> None:
        feature_kind = self.extractor.kind
        pooling = None
        if feature_kind == "sequence" and self.classifier.input_kind == "vector":
            pooling = self.pooling or get_component_class("pooling", "statistics")()
            feature_kind = "vector"
        object.__setattr__(self, "pooling", pooling)
        for consumer in (self.classifier, self.augmenter):
            if consumer and consumer.input_kind != feature_kind:
                raise EarmarkError(
                    f"The {consumer.role} {consumer.name} takes {consumer.input_kind} features, but the "
                    f"extractor {self.extractor.name} gives {self.extractor.kind} features. Change one of them."
                )

    def iterate_components(self) -> Iterator[Component]:
        """Yield the components in processing order."""
        components = (
            self.preparation,
            *self.views,
            self.extractor,
            self.pooling,
            self.augmenter,
            self.classifier,
        )
        yield from filter(None, components)

    def list_variants(self) -> list[Variant]:
        """Return the identity variant, followed by the transformed ones."""
        variants = [Variant()]
        if self.views:
            for index in range(self.preparation.variants):
                steps = tuple((transform, transform.strengths[index]) for transform in self.views)
                variants.append(Variant(steps))
        return variants

    def list_settings(self) -> dict[str, tuple[Component, Setting]]:
        """Return every setting by its qualified key: `classifier.epochs`, or `warp.percent` for a transform."""
        settings = {}
        for component in self.iterate_components():
            prefix = component.name if isinstance(component, Transform) else component.role
            for setting in component.list_settings():
                settings[f"{prefix}.{setting.name}"] = (component, setting)
        return settings

    def get_values(self) -> dict[str, Any]:
        """Return the component names and the setting values, in the form that `with_overrides` accepts."""
        values: dict[str, Any] = dict.fromkeys(_SINGLE_ROLES, _NO_COMPONENT)
        for role, component in self._get_single_components().items():
            values[role] = component.name
        values["views"] = ",".join(transform.name for transform in self.views) or _NO_COMPONENT
        for key, (component, setting) in self.list_settings().items():
            values[key] = getattr(component, setting.name)
        return values

    def resolve_setting_key(self, key: str) -> str:
        """Return the qualified key that `key` names. Raise `EarmarkError` if it is unknown or ambiguous."""
        names_by_key = {
            qualified_key: setting.name for qualified_key, (_, setting) in self.list_settings().items()
        }
        normalized_key = key.strip().lower().replace("-", "_")
        matches = [
            qualified_key
            for qualified_key, name in names_by_key.items()
            if normalized_key in (qualified_key, name)
        ]
        if len(matches) > 1:
            raise EarmarkError(f"Several components have the setting {key}. Write {' or '.join(matches)}.")
        if not matches:
            names = ", ".join(dict.fromkeys(names_by_key.values()))
            raise EarmarkError(f"{self.name} has no setting {key!r}. Its settings are: {names}.")
        return matches[0]

    def with_overrides(self, overrides: Mapping[str, Any]) -> Recipe:
        """Return a copy with components replaced (`classifier=knn`, `views=warp,noise`), and then settings."""
        components = {
            role: self._select_component(role, overrides[role]) for role in _SINGLE_ROLES if role in overrides
        }
        if "views" in overrides:
            components["views"] = self._select_transforms(overrides["views"])
        recipe = replace(self, **components)
        for key, value in overrides.items():
            if key not in components:
                component, setting = recipe.list_settings()[recipe.resolve_setting_key(key)]
                recipe = recipe.with_components([component.with_settings(**{setting.name: value})])
        return recipe

    def with_components(self, components: Iterable[Component]) -> Recipe:
        """Return a copy in which each of `components` replaces that of its role or, for a transform, its name."""
        transforms_by_name = {}
        components_by_role: dict[str, Any] = {}
        for component in components:
            if isinstance(component, Transform):
                transforms_by_name[component.name] = component
            else:
                components_by_role[component.role] = component
        transforms = tuple(transforms_by_name.get(transform.name, transform) for transform in self.views)
        return replace(self, views=transforms, **components_by_role)

    def with_weights_directory(self, directory: Path | None) -> Recipe:
        """Return a copy that reads pretrained weights from `directory`, or downloads them if it is None."""
        return self.with_components(
            replace(component, weights_directory=directory)
            for component in self.iterate_components()
            if component.get_download()
        )

    def resolve_auto_settings(self, clips: Sequence[Clip]) -> Recipe:
        """Return a copy whose automatic settings are fitted to the training `clips`."""
        return self.with_components(
            component.resolve_auto_settings(clips) for component in self.iterate_components()
        )

    def get_band_hz(self) -> tuple[float, float]:
        """Return the lowest and highest frequency that reach the classifier. Requires resolved settings."""
        low_hz, high_hz = self.extractor.get_band_hz(self.preparation.rate_hz)
        if self.preparation.band_limit_hz > 0:
            high_hz = min(high_hz, self.preparation.band_limit_hz)
        return low_hz, high_hz

    def describe_input(self) -> dict[str, str]:
        """Return text for users on the "band", "duration" and "loudness" that reach the classifier."""
        duration_text, loudness_text = self.preparation.describe_input()
        band_text = "fitted to the training clips"
        if self.preparation.rate_hz:
            low_hz, high_hz = self.get_band_hz()
            band_text = f"{low_hz:,.0f} to {high_hz:,.0f} Hz"
        return {"band": band_text, "duration": duration_text, "loudness": loudness_text}

    def compute_feature_key(self) -> str:
        """Return a cache key that is equal for recipes which extract equal features."""
        feature_components = [
            component.to_json()
            for component in self.iterate_components()
            if component.role not in ("augmenter", "classifier")
        ]
        return hashlib.sha256(json.dumps(feature_components, sort_keys=True).encode()).hexdigest()[:24]

    def to_json(self) -> dict[str, Any]:
        """Return the JSON object that runs and model files store."""
        return {
            "name": self.name,
            "views": [transform.to_json() for transform in self.views],
            **{role: component.to_json() for role, component in self._get_single_components().items()},
        }

    @staticmethod
    def from_json(stored: dict[str, Any]) -> Recipe:
        """Return the recipe that `to_json` stored."""
        components = {
            role: deserialize_component(role, stored[role]) for role in _SINGLE_ROLES if role in stored
        }
        transforms = tuple(deserialize_component("view", transform) for transform in stored["views"])
        return Recipe(name=stored["name"], views=transforms, **components)

    def _get_single_components(self) -> dict[str, Component]:
        return {role: component for role in _SINGLE_ROLES if (component := getattr(self, role))}

    def _select_component(self, role: str, value: Any) -> Any:
        """Return the component that an override names. The current one keeps its settings."""
        name = str(value).strip().lower()
        if name == _NO_COMPONENT and role in _OPTIONAL_ROLES:
            return None
        current_component = getattr(self, role)
        if current_component and current_component.name == name:
            return current_component
        return get_component_class(role, name)()

    def _select_transforms(self, value: Any) -> tuple[Transform, ...]:
        """Return the transforms that an override lists, without repeats. Current ones keep their settings."""
        current_transforms = {transform.name: transform for transform in self.views}
        names = dict.fromkeys(str(value).lower().replace(",", " ").split())
        return tuple(
            current_transforms.get(name) or get_component_class("view", name)()
            for name in names
            if name != _NO_COMPONENT
        )


def format_recipe_title(method_name: str, overrides: Mapping[str, Any], *leading_details: str) -> str:
    """Return a title such as "quick (filters=8)". Any `leading_details` precede the overrides."""
    override_details = [f"{key.split('.')[-1]}={value}" for key, value in overrides.items()]
    details = ", ".join([*leading_details, *override_details])
    return f"{method_name} ({details})" if details else method_name
