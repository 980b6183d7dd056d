"""What training in noise gains, on `commands` with recordings of rain, waves, fire and helicopters as background."""

from common import make_directory, print_header, print_row, run_sections
from tasks import CORPORA, TASKS, write_task

from earmark.core.audio.decoding import decode_audio
from earmark.core.audio.encoding import encode_wav
from earmark.core.evaluation.noise import NoiseConfig
from earmark.core.inference.methods import create_recipe
from earmark.data.corpus import CorpusStore
from earmark.services.importing import import_paths
from earmark.services.noise_testing import evaluate_runs_in_noise
from earmark.services.training import train_recipe

BACKGROUND_NAMES = ("Rain", "Sea waves", "Fire crackling", "Helicopter")
CLIPS_PER_BACKGROUND = 3  # In each of ESC-10's five folds, of which the last is the test subset.


def create_corpus() -> CorpusStore:
    (directory,) = write_task(TASKS["commands"](), make_directory() / "commands")
    noise_directory = make_directory()
    rows = ["file_name,label,speaker,split"]
    for name in BACKGROUND_NAMES:
        for fold in range(1, 6):
            for path in sorted((CORPORA / "esc10").glob(f"*{name}/{fold}-*.ogg"))[:CLIPS_PER_BACKGROUND]:
                waveform = decode_audio(path).slice_interval(0, 2).with_rate(16_000)
                (noise_directory / f"{path.stem}.wav").write_bytes(encode_wav(waveform))
                source = path.stem.split("-")[1]
                rows.append(f"{path.stem}.wav,background,{source},{'test' if fold == 5 else 'train'}")
    (noise_directory / "metadata.csv").write_text("\n".join(rows))
    corpus = CorpusStore(make_directory())
    import_paths(corpus, [directory])
    import_paths(corpus, [noise_directory])
    return corpus


def measure_training_in_noise() -> None:
    corpus = create_corpus()
    runs = [train_recipe(corpus, create_recipe("quick"), noise=noise) for noise in (None, NoiseConfig())]
    chainsaw_path = min((CORPORA / "esc10").glob("*Chainsaw/5-*.ogg"))
    print_header("Test noise", "Training", "Accuracy · coverage: clean", "20 dB", "10 dB", "0 dB")
    for name, path in (("Test backgrounds", None), ("A chainsaw, unlike any background", chainsaw_path)):
        tests = evaluate_runs_in_noise(corpus, [run.id for run in runs], NoiseConfig(path=path))
        for training, test in zip(("Plain", "In noise"), tests, strict=True):
            cells = (f"{item.accuracy.value:.1%} · {item.coverage.value:.1%}" for item in test.clip_scores)
            print_row(name, training, *cells)


run_sections([measure_training_in_noise])
