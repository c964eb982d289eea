"""Every import path and name that the first release's manual shows still imports."""

import pkgutil

import pytest

STORE = (
    "accepts audit count enroll enroll_corpus export identify reenroll remove speaker speakers "
    "unlock verify"
)
SHOWN = {
    "voxfuse": "Comparison InputError Recipe Store System TooLittleSpeechError VoxfuseError "
    "add_faces analyze calibrate compare score_trials train",
    "voxfuse:Recipe": "load with_model",
    "voxfuse:Store": STORE,
    "voxfuse:System": "compare load save",
    "voxfuse.conversion.analysis": "analyse",
    "voxfuse.conversion.envelopes": "",
    "voxfuse.conversion.joining": "joined unit",
    "voxfuse.conversion.mapping": "",
    "voxfuse.conversion.modification": "with_pitch",
    "voxfuse.conversion.sentences": "",
    "voxfuse.conversion.synthesis": "synthesise",
    "voxfuse.evaluation.metrics": "cllr eer",
    "voxfuse.evaluation.summary": "summarise",
    "voxfuse.features.filterbank": "Filterbank",
    "voxfuse.features.pitch": "Pitch",
    "voxfuse.features.prosody": "Prosody",
    "voxfuse.features.sample": "Sample",
    "voxfuse.features.speech": "SpeechDetection",
    "voxfuse.features.voice_quality": "VoiceQuality",
    "voxfuse.fusion.node": "AnyFuser AnyNormaliser Node",
    "voxfuse.fusion.normalisers": "ZScore",
    "voxfuse.fusion.stage": "Fuser input_curves",
    "voxfuse.fusion.tree": "fit_tree",
    "voxfuse.fusion.vectors": "JoinedVectors",
    "voxfuse.io.audio.synthetic": "write_synthetic",
    "voxfuse.io.score_files": "read_scores write_scores",
    "voxfuse.io.scores:ScoreTable": "of matrix",
    "voxfuse.io.source": "load_recording",
    "voxfuse.matchers.vectors": "Compensation VectorMatcher",
    "voxfuse.reports.case_report": "write_case_report",
    "voxfuse.reports.validation_report": "write_validation_report",
    "voxfuse.settings": "Settings",
    "voxfuse.store.attempts": "AttemptLimit",
    "voxfuse.store.errors": "ConflictError LockedError StoreUnavailableError UnknownSpeakerError",
    "voxfuse.studies.conversion.study": "study_conversion",
    "voxfuse.studies.dialect.study": "study_dialect",
    "voxfuse.studies.imitation.study": "study_imitation",
    "voxfuse.studies.multimodal.study": "study_multimodal",
    "voxfuse.studies.output": "write_findings",
    "voxfuse.studies.prosody.study": "study_prosody",
    "voxfuse.studies.short_term.study": "study_short_term",
}
MOVED = {
    "voxfuse.casework": "examine",  # Was in voxfuse.system.casework.examination.
    "voxfuse.tasks": "analyze_many",  # Was in voxfuse.system.analysis.
}
"""The new homes that the changelog's upgrade steps give."""


@pytest.mark.parametrize(("path", "names"), (SHOWN | MOVED).items(), ids=SHOWN | MOVED)
def test_a_documented_path_has_its_names(path, names):
    holder = pkgutil.resolve_name(path)
    assert [name for name in names.split() if not hasattr(holder, name)] == []
