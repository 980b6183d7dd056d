"""Technical descriptions of stored components. They read the JSON, so no component needs to be installed."""

from collections.abc import Mapping
from typing import Any

from earmark.reporting.paper.markdown import escape_markup, join_phrases

type _Json = Mapping[str, Any]

_QUICK_FEATURES = (
    "the responses of fixed random filters to a log-mel spectrogram, with statistics of its bands"
)
_VGG16 = "VGG16 network (Simonyan and Zisserman, 2015), pretrained on ImageNet"
# A stored component omits each setting that has its legacy value.
_LEGACY_SETTINGS: Mapping[str, Mapping[str, Any]] = frozendict(
    vgg16={"head": "dense", "layer": 5, "penalty": 0.1}, dtw={"nearest": 1}
)
# By role, and by the result of `get_component_kind`. The fields are the component's settings.
_PHRASES: Mapping[str, Mapping[str, str]] = frozendict(
    view={
        "room": "reverberation",
        "noise": "added noise",
        "overload": "clipping",
        "narrow": "low-pass filtering",
        "warp": "frequency warping",
        "shift": "truncation",
        "swell": "dynamic range changes",
    },
    extractor={
        "quick": _QUICK_FEATURES,
        "pretrained": "the mean and standard deviation over time of hidden states of the frozen {encoder} encoder "
        f"(Radford et al., 2023), together with {_QUICK_FEATURES}",
        "mfcc": "{coefficients} mel-frequency cepstral coefficients from {bands} bands (Davis and Mermelstein, "
        "1980)",
        "hfcc": "{coefficients} human factor cepstral coefficients from {bands} bands (Skowronski and Harris, "
        "2004)",
        "stft": "{divisions} short-time Fourier energies in five octave bands (Seemann, 2006)",
        "dwt": "{divisions} energies of equal blocks of {wavelet} wavelet coefficients in four bands (Seemann, "
        "2006)",
        "dwt-b": "{divisions} energies of {wavelet} wavelet coefficients in four bands with equal time steps "
        "(Seemann, 2006)",
        "centroid": "the spectral centroids of {divisions} frames (Seemann, 2006)",
        "wavelet-spectrum": "the powers of 13 {wavelet} wavelet bands (Seemann, 2006)",
        "psd": "the power spectral density (Welch, 1967) in {bands} mel bands",
        "cellular": "images of wavelet autocorrelations, combined over time by a cellular neural network (Chua "
        "and Yang, 1988)",
        "outline": "a compressed spectrogram of {bands} bands, stretched to a fixed duration",
        "spectrogram": "spectrogram images of {size} × {size} pixels",
    },
    pooling={"statistics": "their mean and standard deviation over time"},
    augmenter={
        "gan": "those images from a generative adversarial network for each class (Wang and Xu, n.d.) whose "
        "structural similarity to a real image reached a threshold",
        "blend": "interpolations between the features of clips of the rarer classes",
    },
    classifier={
        "softmax ridge": "a linear model fitted by ridge regression (penalty {penalty})",
        "softmax lbfgs": "multinomial logistic regression, fitted by L-BFGS (L2 penalty {penalty})",
        "softmax sgd": "a softmax layer, trained by stochastic gradient descent for {epochs} epochs (learning "
        "rate {rate})",
        "delta": "a linear perceptron, trained by the delta rule for {epochs} epochs (learning rate {rate})",
        "mlp": "a multilayer perceptron with hidden layers of {hidden} {activation} units, trained for {epochs} "
        "epochs (learning rate {rate}, momentum {momentum})",
        "knn": "a vote of the {neighbours} nearest neighbours",
        "svm": "one-against-all support vector machines (Cortes and Vapnik, 1995; {kernel} kernel, C = {cost})",
        "dtw": "the mean distance to the nearest {nearest} of up to {templates} templates for each class, of at most "
        "{frames} frames, under dynamic time warping (Sakoe and Chiba, 1978)",
        "normal-transform": "the normal transform test, reconstructed from Rybin et al. (2010)",
        "correlation": "the correlation matrix test, reconstructed from Rybin et al. (2010)",
        "cascade": "a cascade of the normal transform and correlation matrix tests, reconstructed from Rybin et "
        "al. (2010)",
        "vgg16 dense": f"the {_VGG16}, with new dense layers, trained for {{epochs}} epochs together with the last "
        "{tuned_blocks} of its 5 convolution blocks",
        "vgg16 ridge": f"ridge regression (penalty {{penalty}}) on convolution layer {{layer}} of the frozen {_VGG16}",
    },
    detector={
        "convolutional": "a convolutional network on mel spectrogram frames, which predicts the activity and the "
        "onsets of each class, trained for {steps} gradient steps"
    },
)
_DERIVATIVE_PHRASES = ("", " with their first derivatives", " with their first and second derivatives")
_SCALING_PHRASES = frozendict(standard=", on standardized features", range=", on range-scaled features")
_METHOD_SOURCES = frozendict(
    {
        "psd-mlp": "Maťuš (2010)",
        **dict.fromkeys(("mfcc-svm", "hfcc-svm", "hfcc-knn", "vgg16", "vgg16-gan"), "Wang and Xu (n.d.)"),
    }
)


def _get_settings(component: _Json) -> _Json:
    return {**_LEGACY_SETTINGS.get(component["name"], {}), **component["settings"]}


def get_component_kind(component: _Json) -> str:
    """Return the name of a stored component, followed by its algorithm if it has several."""
    settings = _get_settings(component)
    match component["name"]:
        case "softmax":
            return f"softmax {settings['solver']}"
        case "vgg16":
            return "vgg16 dense" if settings["head"] == "dense" or settings["tuned_blocks"] else "vgg16 ridge"
    return str(component["name"])


def describe_component(role: str, component: _Json) -> str:
    """Return a noun phrase in Markdown. A plug-in is given by its name and settings."""
    settings = _get_settings(component)
    name = component["name"]
    values = {
        key: escape_markup(join_phrases(list(map(str, value))) if isinstance(value, list | tuple) else value)
        for key, value in settings.items()
    }
    phrase = _PHRASES.get(role, {}).get(get_component_kind(component))
    if phrase is None:
        details = ", ".join(f"{escape_markup(key)} = {value}" for key, value in values.items())
        return f"the {role} “{escape_markup(name)}”" + (f" ({details})" if details else "")
    derivative_phrase = _DERIVATIVE_PHRASES[settings.get("derivatives", 0)]
    return (
        phrase.format_map(values) + derivative_phrase + _SCALING_PHRASES.get(settings.get("scaling", ""), "")
    )


def _describe_preprocessing(preparation: _Json, band_text: str) -> str:
    settings = preparation["settings"]
    steps = [f"resampled to {settings['rate_hz']:,} Hz"]
    match preparation["name"]:
        case "fitted":
            if settings["trim_db"]:
                steps.append("trimmed of leading and trailing silence")
            window_step = f"split into pieces of at most {settings['piece_s']:g} s"
        case "word":
            window_step = "cut into windows of 8,192 samples from the onset (Seemann, 2006)"
        case _:
            return f"Audio was preprocessed by {describe_component('preprocessor', preparation)}."
    if settings["normalise"]:
        steps.append("peak-normalized")
    return f"Each clip was {join_phrases([*steps, window_step])}; the analysed band was {band_text}."


def describe_recipe(recipe: _Json, band_text: str) -> list[str]:
    """Return sentences on the preprocessing, features, augmentation and classifier of a stored recipe."""
    features = describe_component("extractor", recipe["extractor"])
    if pooling := recipe.get("pooling"):
        features += f", summarized by {describe_component('pooling', pooling)}"
        if pooling["settings"].get("emphasis"):
            features += " (weighted by frame level)"
        if stage_count := pooling["settings"].get("stages"):
            features += f" and their mean in each of {stage_count} consecutive segments"
    sentences = [_describe_preprocessing(recipe["preparation"], band_text), f"The features were {features}."]
    variant_count = recipe["preparation"]["settings"]["variants"]
    if recipe["views"] and variant_count:
        transforms = join_phrases([describe_component("view", view) for view in recipe["views"]])
        sentences.append(
            f"Each clip was also analysed in altered versions ({variant_count} per clip, using {transforms}), "
            "which stayed with it in every split and were combined with it for prediction."
        )
    if augmenter := recipe.get("augmenter"):
        sentences.append(
            f"Each training set was augmented with {describe_component('augmenter', augmenter)}."
        )
    sentences.append(f"The classifier was {describe_component('classifier', recipe['classifier'])}.")
    if source := _METHOD_SOURCES.get(recipe["name"]):
        sentences.append(f"The approach is adapted from {source}.")
    return sentences
