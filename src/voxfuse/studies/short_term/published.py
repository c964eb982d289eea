"""The equal error rates that Luengo et al. measured on AHUMADA."""

from voxfuse.matchers.streams import UNVOICED, VOICED
from voxfuse.studies.short_term.sweep import BASELINE, STREAMS, column

SIZES = (2, 4, 8, 16, 32, 64, 128, 256, 512, 1024)
_TABLE_1 = {
    BASELINE: (29.13, 20.29, 17.18, 13.25, 10.36, 8.12, 6.75, 5.71, 5.21, 3.85),
    VOICED: (35.47, 33.21, 29.88, 28.96, 27.78, 25.32, 23.93, 24.03, 24.74, 23.93),
    UNVOICED: (46.53, 49.45, 47.86, 45.86, 44.44, 43.16, 42.74, 43.18, 43.59, 44.44),
    STREAMS: (35.27, 32.48, 29.49, 28.77, 27.33, 25.64, 23.93, 24.89, 24.53, 24.14),
}
EER = {
    column(system, size): percent / 100
    for system, row in _TABLE_1.items()
    for size, percent in zip(SIZES, row, strict=True)
}
BASELINE_SIZE, PROSODY_SIZE = 1024, 128
FUSED_EER = 0.0384
