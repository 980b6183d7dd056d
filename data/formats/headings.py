"""The roles of table columns, and the headings that identify them."""

import re
from collections.abc import Mapping

# The heading that the user selected for a role. An empty heading leaves the role without a column.
type ColumnOverrides = Mapping[str, str]

# Kaleidoscope's label columns: a person's identification, and those of its classifiers.
MANUAL_LABEL_HEADING = "manualid"
MODEL_LABEL_HEADINGS = ("autoid", "top1match")

# The normalized headings of each role, in order of priority. The heading of a time can add a unit.
HEADINGS = frozendict(
    file=("filename", "file", "slicefilename", "filepath", "path", "audio", "audiofile", "fname", "wav", "clip",
          "infile", "audiofilename", "audiopath", "audiofilepath", "notatedpath", "wavfilename", "wavfile",
          "wavpath", "soundfile", "soundfiles", "relativepath", "filenames", "recording", "recordingid",
          "recordingname", "segmentid", "itemid"),
    label=("label", "category", "class", "classname", "word", "species", "annotation", "labels", "eventlabel",
           "eventlabels", "scenelabel", "soundevent", "eventclass", "primarylabel", "commonname", "scientificname",
           "speciescode", "calltype", *MODEL_LABEL_HEADINGS, MANUAL_LABEL_HEADING),
    group=("group", "speaker", "speakerid", "patient", "patientid", "subject", "subjectid", "person",
           "participant", "clientid", "srcfile", "fsid", "participantid", "personid"),
    split=("split", "set", "subset", "partition"),
    fold=("fold",),
    start=("start", "onset", "begin", "tmin", "xmin"),
    end=("end", "offset", "stop", "tmax", "xmax"),
    duration=("duration", "dur", "length", "delta"),
    channel=("channel",),
    annotator=("annotator", "annotatorid", "labeler", "labeller", "rater", "raterid"),
)  # fmt: skip
# The additional columns of Earmark's exports, by `ClipSpec` attribute.
EXPORT_HEADINGS = frozendict(
    name="originalname",
    source_recording_sha256="sourcerecording",
    confirmed="labelconfirmed",
    synthetic="synthetic",
    opinions="labelopinions",
)
CONFIDENCE_HEADINGS = ("confidence", "conf", "confidencescore", "probability", "prob", "classprob")
LOW_FREQUENCY_HEADINGS = ("lowfreqhz", "lowfrequencyhz", "lowhz", "lowfreq")
HIGH_FREQUENCY_HEADINGS = ("highfreqhz", "highfrequencyhz", "highhz", "highfreq")


def normalize_heading(heading: str) -> str:
    """Return `heading` in lower case, without whitespace or punctuation."""
    return re.sub(r"[\W_]+", "", heading.casefold())


def remove_annotator_cells(metadata: Mapping[str, str]) -> dict[str, str]:
    """Return `metadata` without the annotator column, which can't describe a clip that several have labeled."""
    return {
        name: cell for name, cell in metadata.items() if normalize_heading(name) not in HEADINGS["annotator"]
    }


def get_candidate_headings(role: str, columns: ColumnOverrides) -> tuple[str, ...]:
    """Return the normalized headings that can have `role`: the selected one, or else the default ones."""
    if role not in columns:
        return HEADINGS[role]
    return (normalize_heading(columns[role]),) if columns[role] else ()
