"""The options with which `train` and `evaluate` mix in noise."""

from pathlib import Path
from typing import Annotated

from typer import Option

NoiseOption = Annotated[
    Path | None,
    Option("--noise", help="Mix this recording into the clips.", metavar="FILE", exists=True, dir_okay=False),
]
SnrOption = Annotated[
    str | None,
    Option(
        "--snr",
        help="Signal-to-noise ratios in dB; 20,10,0 by default. Without --noise, mixes in the background clips.",
        metavar="DB,DB...",
    ),
]
