from .analysis import analyse as analyse
from .joining import joined as joined, unit as unit
from .modification import (
    shifted as shifted,
    with_level as with_level,
    with_pitch as with_pitch,
    with_tempo as with_tempo,
)
from .synthesis import synthesise as synthesise
