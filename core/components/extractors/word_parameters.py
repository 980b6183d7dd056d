"""Settings shared by the extractors of Seemann's thesis."""

from typing import Annotated, Literal

from earmark.core.components.parameters import Param

Window = Annotated[
    Literal["hann", "gaussian", "blackman"], Param(advanced=True, help="How each frame fades in and out.")
]
Wavelet = Annotated[
    Literal["db2", "haar", "db4", "db8", "sym4", "sym8", "coif2"],
    Param(advanced=True, help="db2 is the thesis's Daub4, which has four taps."),
]
