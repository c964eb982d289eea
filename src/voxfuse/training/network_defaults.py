"""The defaults of a network's training. `voxfuse --help` reads them, so nothing is imported."""

STEPS = 6000
BATCH_SIZE = 64
EXCERPT_S = 1.44
LEARNING_RATE = 0.003
