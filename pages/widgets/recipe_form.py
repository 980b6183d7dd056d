"""The forms for a recipe and for a detector, generated from the settings of their components."""

from collections.abc import Mapping
from itertools import batched
from typing import Any

import streamlit as st

from earmark.core.components.base import Component
from earmark.core.components.dependencies import list_missing_downloads
from earmark.core.components.detectors.base import Detector
from earmark.core.components.parameters import Setting
from earmark.core.components.registry import iterate_components
from earmark.core.defaults import DEFAULT_METHOD
from earmark.core.inference.detector import DEFAULT_DETECTOR, create_detector
from earmark.core.inference.methods import MOST_ACCURATE_METHOD, create_recipe, list_methods
from earmark.core.inference.recipe import Recipe
from earmark.pages.choices import bind_choice
from earmark.pages.session import get_config, get_session
from earmark.pages.widgets.display import render_path_input
from earmark.pages.widgets.messages import escape_markdown

_COLUMN_COUNT = 4
# A larger bound counts as unbounded, since JavaScript numbers can't represent it exactly.
_MAX_INPUT_BOUND = 1e15
_METHOD_SUFFIXES = frozendict(
    {DEFAULT_METHOD: " (default)", MOST_ACCURATE_METHOD: " (recommended: most accurate)"}
)


def render_recipe_form() -> Recipe:
    """Render the method selector and its settings. Return the recipe, with the session's weights directory."""
    methods = list_methods()
    selector_column, summary_column = st.columns([1, 2], vertical_alignment="bottom")
    method_name = selector_column.selectbox(
        "Method",
        list(methods),
        format_func=lambda name: name + _METHOD_SUFFIXES.get(name, ""),
        **bind_choice("method", DEFAULT_METHOD, methods),
    )
    method = methods[method_name]
    summary_column.markdown(escape_markdown(f"{method.summary} Source: {method.source}."))
    if method_name == DEFAULT_METHOD:
        st.caption(f"For the best accuracy, choose **{MOST_ACCURATE_METHOD}**.")
    # The basic settings appear first, but depend on the components selected under "Advanced".
    basic_container = st.container()
    with st.expander("Advanced"):
        recipe = _render_component_selectors(create_recipe(method_name))
        overrides = _render_settings(recipe.name, recipe.list_settings(), is_advanced=True)
    with basic_container:
        overrides |= _render_settings(recipe.name, recipe.list_settings(), is_advanced=False)
    return _render_dependencies(recipe.with_overrides(overrides))


def render_detector_form() -> Detector[Any]:
    """Render the detector selector and its settings, and return the configured detector."""
    selector_column, summary_column = st.columns([1, 2], vertical_alignment="bottom")
    names = list(iterate_components("detector"))
    name = selector_column.selectbox("Detector", names, **bind_choice("detector", DEFAULT_DETECTOR, names))
    detector = create_detector({"detector": name})
    summary_column.markdown(escape_markdown(detector.get_summary()))
    settings = {setting.name: (detector, setting) for setting in detector.list_settings()}
    values = _render_settings("detector", settings, is_advanced=False)
    with st.expander("Advanced detector settings"):
        values |= _render_settings("detector", settings, is_advanced=True)
    if message := detector.describe_missing_dependency():
        st.warning(escape_markdown(message))
    return detector.with_settings(**values)


def _format_setting_title(component: Component, setting: Setting) -> str:
    return f"{component.name.capitalize()}: {setting.title}" if component.role == "view" else setting.title


def format_setting_key(key: str, setting: Setting) -> str:
    """Return the title of `setting`, with the component that its `--set` key names."""
    return f"{setting.title}, of the {key.partition('.')[0]}"


def _convert_bound(setting: Setting, bound: float) -> Any:
    return setting.type(bound) if abs(bound) < _MAX_INPUT_BOUND else None


def _render_setting_input(key: str, component: Component, setting: Setting) -> Any:
    title = _format_setting_title(component, setting)
    value = getattr(component, setting.name)
    if setting.is_sequence:
        value = ", ".join(f"{item:g}" for item in value)
    options: dict[str, Any] = {
        **bind_choice(key, value, setting.choices or None),
        "help": setting.param.help,
    }
    if setting.choices:
        return st.selectbox(title, setting.choices, **options)
    if setting.type is bool:
        return st.checkbox(title, **options)
    if setting.is_sequence or setting.type is str:
        return st.text_input(title, **options)
    return st.number_input(
        title,
        min_value=_convert_bound(setting, setting.param.min),
        max_value=_convert_bound(setting, setting.param.max),
        step=1 if setting.type is int else 0.01,
        format="%d" if setting.type is int else "%g",
        **options,
    )


def _render_settings(
    form_name: str, settings: Mapping[str, tuple[Component, Setting]], *, is_advanced: bool
) -> dict[str, Any]:
    """Return the entered value of each basic or advanced setting, by setting key."""
    visible_settings = [
        (setting_key, component, setting)
        for setting_key, (component, setting) in settings.items()
        if setting.param.advanced == is_advanced and not setting.param.hidden
    ]
    values = {}
    for row in batched(visible_settings, _COLUMN_COUNT, strict=False):
        for column, (setting_key, component, setting) in zip(st.columns(_COLUMN_COUNT), row, strict=False):
            widget_key = f"setting {form_name} {component.name} {setting_key}"
            with column:
                values[setting_key] = _render_setting_input(widget_key, component, setting)
    return values


def _format_component_help(components: dict[str, Any]) -> str:
    return "\n\n".join(f"**{name}**: {component.get_summary()}" for name, component in components.items())


def _render_component_selectors(recipe: Recipe) -> Recipe:
    """Offer the components that accept the extractor's output, and return `recipe` with the selected ones."""
    feature_kind = recipe.extractor.kind
    # Pooling turns a sequence into a vector.
    accepted_kinds = {feature_kind, "vector"} if feature_kind == "sequence" else {feature_kind}
    overrides = {}
    *role_columns, transform_column = st.columns(_COLUMN_COUNT)
    for column, role in zip(role_columns, ("preparation", "classifier", "augmenter"), strict=True):
        compatible_components = {
            name: component
            for name, component in iterate_components(role).items()
            if getattr(component, "input_kind", feature_kind) in accepted_kinds
        }
        names = list(compatible_components)
        if role == "augmenter":
            names.insert(0, "none")
        overrides[role] = column.selectbox(
            role.capitalize(),
            names,
            **bind_choice(f"component {recipe.name} {role}", recipe.get_values()[role], names),
            help=_format_component_help(compatible_components),
        )
    transforms = dict(iterate_components("view"))
    transform_names = transform_column.multiselect(
        "Views",
        list(transforms),
        **bind_choice(f"component {recipe.name} views", [view.name for view in recipe.views], transforms),
        help=_format_component_help(transforms),
    )
    overrides["views"] = ",".join(transform_names)
    return recipe.with_overrides(overrides)


def _render_dependencies(recipe: Recipe) -> Recipe:
    """Report missing packages and weights, and return `recipe` with the session's weights directory."""
    session = get_session()
    components = list(recipe.iterate_components())
    for component in components:
        if message := component.describe_missing_dependency():
            st.warning(escape_markdown(message))
    if not get_config().is_shared and any(component.get_download() for component in components):
        with st.expander("Take the pretrained weights from a folder"):
            session.weights_directory = render_path_input(
                "Folder that holds model.safetensors", "weights directory", session.weights_directory
            )
    recipe = recipe.with_weights_directory(session.weights_directory)
    for download in list_missing_downloads(recipe.iterate_components()):
        if download.directory:
            st.warning(escape_markdown(f"That folder has no model.safetensors of {download.repository_id}."))
        else:
            st.info(
                escape_markdown(
                    f"Training will first download {download.repository_id} ({download.size_mb} MB) from "
                    "Hugging Face, once. None of your clips are sent."
                )
            )
    return recipe
