"""The works that the methods text can cite."""

from collections.abc import Mapping

# Each key is the form in which the text cites it in parentheses.
REFERENCES: Mapping[str, str] = frozendict(
    {
        "Chua and Yang, 1988": "Chua, L. O. and Yang, L. (1988). Cellular neural networks: theory. *IEEE "
        "Transactions on Circuits and Systems*, 35(10), 1257–1272.",
        "Cortes and Vapnik, 1995": "Cortes, C. and Vapnik, V. (1995). Support-vector networks. *Machine "
        "Learning*, 20(3), 273–297.",
        "Davis and Mermelstein, 1980": "Davis, S. B. and Mermelstein, P. (1980). Comparison of parametric "
        "representations for monosyllabic word recognition in continuously spoken sentences. *IEEE Transactions "
        "on Acoustics, Speech, and Signal Processing*, 28(4), 357–366.",
        "Guo et al., 2017": "Guo, C., Pleiss, G., Sun, Y. and Weinberger, K. Q. (2017). On calibration of modern "
        "neural networks. *Proceedings of the 34th International Conference on Machine Learning*, 1321–1330.",
        "Harris et al., 2020": "Harris, C. R. et al. (2020). Array programming with NumPy. *Nature*, 585, 357–362.",
        "Korn and Graubard, 1998": "Korn, E. L. and Graubard, B. I. (1998). Confidence intervals for proportions "
        "with small expected number of positive counts estimated from survey data. *Survey Methodology*, 24(2), "
        "193–201.",
        "Maťuš, 2010": "Maťuš, M. (2010). *Klasifikace různých zdrojů zvuků pomocí metod umělé inteligence v "
        "průmyslu komerční bezpečnosti*. Master's thesis.",
        "Radford et al., 2023": "Radford, A., Kim, J. W., Xu, T., Brockman, G., McLeavey, C. and Sutskever, I. "
        "(2023). Robust speech recognition via large-scale weak supervision. *Proceedings of the 40th "
        "International Conference on Machine Learning*, 28492–28518.",
        "Rybin et al., 2010": "Rybin, O. I., Rybina, I. O. and Nizhebetska, Yu. H. (2010). Comparison of methods "
        "of normal filtration and orthogonal decomposition of cross-correlation matrix [in Ukrainian]. *Visnyk "
        "NTUU KPI, Radiotekhnika, Radioaparatobuduvannia*, 42.",
        "Sakoe and Chiba, 1978": "Sakoe, H. and Chiba, S. (1978). Dynamic programming algorithm optimization for "
        "spoken word recognition. *IEEE Transactions on Acoustics, Speech, and Signal Processing*, 26(1), 43–49.",
        "Seemann, 2006": "Seemann, E. V. (2006). *Reconhecimento de Palavras Usando Redes Neurais*. Bachelor's "
        "thesis, Universidade Federal de Santa Catarina.",
        "Simonyan and Zisserman, 2015": "Simonyan, K. and Zisserman, A. (2015). Very deep convolutional networks "
        "for large-scale image recognition. *International Conference on Learning Representations*.",
        "Skowronski and Harris, 2004": "Skowronski, M. D. and Harris, J. G. (2004). Exploiting independent filter "
        "bandwidth of human factor cepstral coefficients in automatic speech recognition. *Journal of the "
        "Acoustical Society of America*, 116(3), 1774–1780.",
        "Varma and Simon, 2006": "Varma, S. and Simon, R. (2006). Bias in error estimation when using "
        "cross-validation for model selection. *BMC Bioinformatics*, 7, 91.",
        "Virtanen et al., 2020": "Virtanen, P. et al. (2020). SciPy 1.0: fundamental algorithms for scientific "
        "computing in Python. *Nature Methods*, 17, 261–272.",
        "Wang and Xu, n.d.": "Wang, J. and Xu, Z. (n.d.). HR-DCGAN方法的帕金森声纹样本扩充及识别研究 "
        "\\[Augmentation and recognition of Parkinson's voiceprint samples by HR-DCGAN\\]. Shanghai "
        "Maritime University.",
        "Welch, 1967": "Welch, P. D. (1967). The use of fast Fourier transform for the estimation of power "
        "spectra: a method based on time averaging over short, modified periodograms. *IEEE Transactions on "
        "Audio and Electroacoustics*, 15(2), 70–73.",
    }
)


def list_cited_references(text: str) -> list[str]:
    """Return the Markdown of each reference that `text` cites, in alphabetical order."""
    references = []
    for citation, reference in sorted(REFERENCES.items()):
        authors, year = citation.split(", ")
        if citation in text or f"{authors} ({year})" in text:
            references.append(reference)
    return references
