"""The experiments of the two papers, and audits of a system, on any corpus.

Each `study_NAME` returns `Findings`, which `write_findings` saves. All take these arguments:

    corpus: A manifest, a folder of speaker folders or a Kaldi folder.
    out: A new folder, or that of an earlier run, whose finished stages are then reused.
    seed: Decides every split and draw.
    jobs: A number of processes, None for one per core, or the address of a Dask scheduler.
    progress: Called with the stage's name, the steps done and the steps in all.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
