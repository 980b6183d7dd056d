"""A small corpus with overlapping and multi-label annotations, and a recording with no events."""

from earmark.data.annotated_recordings import list_annotated_recordings
from earmark.services.importing import import_paths
from helpers.factories import write_files

ANNOTATION_TABLE = """\
file_name,start,end,label,group,split,annotator
yard.wav,0.25,0.75,dog,Annika,train,Rhiannon
yard.wav,0.5,1.0,cat,Annika,train,Rhiannon
yard.wav,1.5,2.0,dog,Annika,train,Rhiannon
yard.wav,1.5,2.0,owl,Annika,train,Rhiannon
talk.wav,0.25,0.75,dog,Bartek,test,Rhiannon
talk.wav,1.5,2.0,cat,Carmen,test,Rhiannon
quiet.wav,,,,Dmitri,test,Rhiannon
"""
YARD_EVENTS = ((0.25, 0.75, "dog"), (0.5, 1.0, "cat"), (1.5, 2.0, "dog"), (1.5, 2.0, "owl"))


def import_annotated_recordings(corpus, input_directory):
    files = {"yard.wav": None, "talk.wav": None, "quiet.wav": None, "metadata.csv": ANNOTATION_TABLE}
    import_paths(corpus, [write_files(input_directory, files)])
    return corpus


def get_recording(corpus, name):
    return next(recording for recording in list_annotated_recordings(corpus) if recording.name == name)


def get_clip_id(corpus, recording_name, start):
    return next(clip.id for clip in corpus.list_clips() if (clip.path, clip.start) == (recording_name, start))
