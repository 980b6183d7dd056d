"""Options and arguments that several commands share, and their conversion.

The aliases are plain assignments, because Typer does not unwrap `type` statements.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from earmark.core.errors import EarmarkError
lazy from earmark.core.inference.methods import create_recipe
lazy from earmark.core.inference.recipe import Recipe
lazy from earmark.data.corpus import CorpusStore, get_default_directory

CorpusOption = Annotated[
    Path | None, Option("--corpus", envvar="EARMARK_CORPUS", help="The corpus folder.", metavar="DIR")
]
JsonOption = Annotated[bool, Option("--json", help="Print one JSON value.")]
MethodOption = Annotated[str, Option("--method", help="See `earmark methods`.", metavar="NAME")]
OverridesOption = Annotated[
    list[str] | None, Option("--set", help="Change a setting or a component.", metavar="KEY=VALUE")
]
SeedOption = Annotated[int, Option("--seed", min=0, help="Seeds every random choice.")]
DaskOption = Annotated[
    str | None, Option("--dask", help="Run on the Dask scheduler at this address.", metavar="ADDRESS")
]
WeightsOption = Annotated[
    Path | None,
    Option(
        "--weights",
        envvar="EARMARK_WEIGHTS",
        help="A folder of pretrained weights, instead of a download.",
        metavar="DIR",
    ),
]
ColumnsOption = Annotated[
    list[str] | None,
    Option(
        "--column",
        help="Which column is the file, label, group, split, fold, start or end.",
        metavar="ROLE=HEADING",
    ),
]
TargetErrorOption = Annotated[
    float | None, Option("--target-error", help="Select the threshold again, for this error rate.")
]
PerLabelOption = Annotated[bool, Option("--per-label", help="A threshold for each label.")]

RunsArgument = Annotated[list[int] | None, Argument(metavar="[RUN]...", help="Run numbers; all by default.")]
ModelArgument = Annotated[Path, Argument(metavar="MODEL")]
OutputArgument = Annotated[Path, Argument(metavar="OUT")]
InputFileArgument = Annotated[Path, Argument(metavar="FILE", exists=True, dir_okay=False)]
# An unreadable file is reported as skipped, and does not fail the command.
FilesArgument = Annotated[list[Path], Argument(metavar="FILE...", readable=False)]


def open_corpus(directory: Path | None) -> CorpusStore:
    """Open or create the corpus in `directory`, or the default corpus if it is None."""
    return CorpusStore(directory or get_default_directory())


def parse_key_value_pairs(items: Iterable[str] | None, flag: str) -> dict[str, str]:
    """Parse the `name=value` items of the repeatable option `flag`. Names are lower-cased."""
    values_by_name = {}
    for item in items or ():
        name, separator, value = item.partition("=")
        if not separator:
            raise EarmarkError(f"{flag} takes name=value; got {item!r}.")
        values_by_name[name.strip().lower()] = value.strip()
    return values_by_name


def parse_recipe(method: str, overrides: Iterable[str] | None, weights_directory: Path | None) -> Recipe:
    """Return the recipe that --method, --set and --weights specify."""
    return create_recipe(method, parse_key_value_pairs(overrides, "--set"), weights_directory)
