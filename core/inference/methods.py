"""Methods: the named presets from which recipes are created."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Any

from earmark.core.components.registry import get_component_class, list_external_components
from earmark.core.errors import EarmarkError
from earmark.core.inference.recipe import Recipe

MOST_ACCURATE_METHOD = "pretrained"
_DEFAULT_COMPONENTS = frozendict(preparation="fitted", classifier="softmax")
_ALL_TRANSFORMS = "room,noise,overload,narrow,warp,shift,swell"
_VGG16_OVERRIDES = frozendict(extractor="spectrogram", piece_s=2, classifier="vgg16")


class SearchPriority(IntEnum):
    """How early a search tries a method. A lower value is earlier."""

    HIGH = 0  # First; its variations follow the MEDIUM methods.
    MEDIUM = 1  # Before any variation; its variations follow the LOW methods.
    LOW = 2


@dataclass(frozen=True, kw_only=True)
class Method:
    """A named preset.

    Attributes:
        summary: The description that users see.
        source: The origin of the method, for display only.
        overrides: Components and settings, in the form that `Recipe.with_overrides` accepts.
        variations: Further overrides that a search also tries.
    """

    summary: str
    source: str
    overrides: dict[str, Any]
    variations: tuple[dict[str, Any], ...] = ()
    search_priority: SearchPriority = SearchPriority.LOW


def _define_seemann_method(extractor: str, summary: str, *division_counts: int) -> Method:
    return Method(
        summary=summary,
        source="Seemann 2006",
        overrides={
            "preparation": "word",
            "extractor": extractor,
            "classifier": "softmax",
            "solver": "sgd",
            "scaling": "range",
        },
        variations=(
            {"solver": "lbfgs", "scaling": "standard"},
            *({"divisions": count} for count in division_counts),
        ),
    )


def _define_rybin_method(classifier: str, summary: str) -> Method:
    return Method(
        summary=summary,
        source="Rybin, Rybina and Nizhebetska 2010",
        overrides={"extractor": "outline", "classifier": classifier},
    )


def _define_wang_method(summary: str, **overrides: Any) -> Method:
    return Method(
        summary=f"{summary} Proposed for Parkinson's voices; Earmark is no medical device.",
        source="Wang and Xu",
        overrides=overrides,
    )


METHODS: Mapping[str, Method] = frozendict(
    {
        "quick": Method(
            summary="Accurate in seconds, for words and long sounds alike. Nothing to download.",
            source="Earmark",
            overrides={
                "extractor": "quick",
                "views": _ALL_TRANSFORMS,
                "shift.percent": 18,
                "penalty": 0.05,
                "subspace_weight": 0.35,
            },
            variations=(
                {"penalty": 0.01},
                {"penalty": 0.2},
                {"variants": 8},
                {"views": "shift"},
                {"sounds": "short"},
                {"sounds": "lasting"},
                {"warp.percent": 12},
            ),
            search_priority=SearchPriority.HIGH,
        ),
        "pretrained": Method(
            summary="The most accurate. Builds on a network that has already heard many hours of sound.",
            source="Earmark, on OpenAI's Whisper",
            overrides={"extractor": "pretrained", "filters": 16, "views": _ALL_TRANSFORMS, "penalty": 0.05},
            variations=({"penalty": 0.01}, {"penalty": 0.2}, {"filters": 32}),
            search_priority=SearchPriority.HIGH,
        ),
        "mfcc": Method(
            summary="What people usually script by hand: statistics of cepstral coefficients.",
            source="Common practice",
            overrides={
                "extractor": "mfcc",
                "coefficients": 20,
                "bands": 40,
                "emphasis": 1,
                "highest_rate_hz": 22_050,
                "solver": "lbfgs",
                "penalty": 10,
            },
            variations=(
                {"coefficients": 13},
                {"solver": "ridge", "penalty": 0.02},
                {"views": _ALL_TRANSFORMS},
            ),
            search_priority=SearchPriority.MEDIUM,
        ),
        "stft": _define_seemann_method("stft", "Energy in five octave bands over time.", 35),
        "dwt": _define_seemann_method("dwt", "Energy in four wavelet bands over time.", 30),
        "dwt-b": _define_seemann_method(
            "dwt-b", "Energy in four wavelet bands, all cut at the same moments.", 32
        ),
        "centroid": _define_seemann_method("centroid", "How bright the sound is over time.", 16),
        "wavelet-spectrum": _define_seemann_method(
            "wavelet-spectrum", "The power of 13 wavelet bands, without time."
        ),
        "psd-mlp": Method(
            summary="The average spectrum, into a network with hidden layers.",
            source="Maťuš 2010, reconstructed",
            overrides={"extractor": "psd", "classifier": "mlp"},
        ),
        "dtw": Method(
            summary="The nearest stored example, after bending time to match.",
            source="The classic baseline that Maťuš describes",
            overrides={"extractor": "mfcc", "derivatives": 1, "classifier": "dtw"},
        ),
        "cellular": Method(
            summary="A cellular network folds wavelet images into two, for a perceptron.",
            source="A thesis on alarm sounds, reconstructed from its abstract",
            overrides={
                "extractor": "cellular",
                "classifier": "delta",
                "rate_hz": 16_000,
                "initial_spread": 0,
                "rate": 0.001,
                "epochs": 30,
            },
        ),
        "normal-transform": _define_rybin_method(
            "normal-transform", "How far the sound points away from each label's mean."
        ),
        "correlation": _define_rybin_method(
            "correlation", "How well each label's usual variation explains the sound."
        ),
        "cascade": _define_rybin_method(
            "cascade", "normal-transform for the clear cases, and correlation for the rest."
        ),
        "mfcc-svm": _define_wang_method(
            "MFCCs into a sigmoid support vector machine.",
            extractor="mfcc",
            classifier="svm",
            kernel="sigmoid",
        ),
        "hfcc-svm": _define_wang_method(
            "HFCCs into a linear support vector machine.", extractor="hfcc", classifier="svm", cost=0.1
        ),
        "hfcc-knn": _define_wang_method(
            "HFCCs, and a vote of the five nearest clips.", extractor="hfcc", classifier="knn"
        ),
        "vgg16": _define_wang_method("An image network, transferred to spectrograms.", **_VGG16_OVERRIDES),
        "vgg16-gan": _define_wang_method(
            "vgg16, with extra spectrograms drawn by a GAN. Takes minutes.",
            **_VGG16_OVERRIDES,
            augmenter="gan",
        ),
    }
)


def list_methods() -> dict[str, Method]:
    """Return the built-in methods by name, then one for each extractor that a plug-in registered."""
    methods = dict(METHODS)
    for name, extractor_class in list_external_components("extractor").items():
        overrides = {"extractor": name}
        if extractor_class.kind == "image":
            overrides["classifier"] = "vgg16"
        methods.setdefault(
            name, Method(summary=extractor_class.get_summary(), source="Plug-in", overrides=overrides)
        )
    return methods


def create_recipe(
    name: str, overrides: Mapping[str, Any] | None = None, weights_directory: Path | None = None
) -> Recipe:
    """Return the recipe of the method `name`, with `overrides` of its components and settings applied."""
    methods = list_methods()
    method_name = name.strip().lower()
    if method_name not in methods:
        raise EarmarkError(f"There is no method called {name!r}. Choose from: {', '.join(methods)}.")
    method_overrides = methods[method_name].overrides
    component_names = {**_DEFAULT_COMPONENTS, **method_overrides}
    components = {
        role: get_component_class(role, component_names[role])()
        for role in ("preparation", "extractor", "classifier")
    }
    recipe = Recipe(name=method_name, **components).with_overrides(method_overrides)
    return recipe.with_overrides(overrides or {}).with_weights_directory(weights_directory)


def compute_overrides(recipe: Recipe) -> dict[str, Any]:
    """Return the overrides that turn the method named `recipe.name` into `recipe`."""
    default_recipe = create_recipe(recipe.name)
    default_values = default_recipe.get_values()
    values = recipe.get_values()
    component_overrides = {
        key: value for key, value in values.items() if "." not in key and value != default_values[key]
    }
    # A replaced component has other settings and defaults, so settings are compared after replacing.
    baseline_values = default_recipe.with_overrides(component_overrides).get_values()
    return component_overrides | {
        key: value for key, value in values.items() if value != baseline_values[key]
    }
