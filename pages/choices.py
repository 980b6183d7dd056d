"""Widget values that persist across pages and reloads. They are held in memory, so a read-only server has them."""

from collections.abc import Container
from typing import Any, Literal, TypedDict

from earmark.pages.session import get_session, get_widget_value, has_widget_value, set_widget_value

_VERSION_SEPARATOR = "\n"


class ChoiceBinding(TypedDict):
    """The keyword arguments that bind a widget to a choice.

    Without `persist_state`, Streamlit sends the value only once. If a rerun precedes the widget's first paint, the
    widget then shows its own default, such as `min_value`, and reports that as the user's choice.
    """

    key: str
    persist_state: Literal["session"]


def get_choice(key: str, default: Any = None) -> Any:
    """Return what the user last chose under `key`, on any page, or else `default`."""
    return get_session().choices.get(key, default)


def set_choice(key: str, value: Any) -> None:
    """Store `value` as if the user had chosen it. A widget with `key` shows it when it is next rendered."""
    session = get_session()
    session.choices[key] = value
    session.browser_choices[key] = value


def clear_choice(key: str) -> None:
    """Return the widget `key` to its default."""
    session = get_session()
    session.choices.pop(key, None)
    session.browser_choices.pop(key, None)


def _store_changed_value(widget_key: str) -> None:
    rendered_values = get_session().rendered_values
    if not has_widget_value(widget_key):
        return
    value = get_widget_value(widget_key)
    if widget_key not in rendered_values or value != rendered_values[widget_key]:
        rendered_values[widget_key] = value
        set_choice(widget_key.partition(_VERSION_SEPARATOR)[0], value)


def store_changed_choices() -> None:
    """Store every change since the last rerun, including those to widgets that this rerun won't render."""
    for widget_key in list(get_session().rendered_values):
        _store_changed_value(widget_key)


def bind_choice(
    key: str, default: Any, options: Container[Any] | None = None, *, version: int | None = None
) -> ChoiceBinding:
    """Return the arguments of a widget that shows the user's last choice under `key`. Pass it no default of its own.

    For example, `st.multiselect("Label", labels, **bind_choice("label", [], labels))`.

    Args:
        default: The value until the user changes it; it may differ between reruns. A list for a multiselect.
        options: The valid values. An invalid choice gives `default`, and is omitted from a list.
        version: A new value replaces the widget and keeps the choice, as is needed when option titles change.
    """
    widget_key = key if version is None else f"{key}{_VERSION_SEPARATOR}{version}"
    _store_changed_value(widget_key)
    value = get_choice(key, default)
    if options is not None and isinstance(default, list):
        value = [item for item in value if item in options]
    elif options is not None and value not in options:
        value = default
    # Assigning an unchanged value would overwrite what the user has entered during this rerun.
    if not has_widget_value(widget_key) or get_widget_value(widget_key) != value:
        set_widget_value(widget_key, value)
    get_session().rendered_values[widget_key] = value
    return ChoiceBinding(key=widget_key, persist_state="session")
