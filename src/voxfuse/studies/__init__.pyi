from .conversion.study import study_conversion as study_conversion
from .dialect.study import study_dialect as study_dialect
from .findings import Findings as Findings
from .imitation.study import study_imitation as study_imitation
from .multimodal.study import study_multimodal as study_multimodal
from .output import write_findings as write_findings
from .prosody.study import study_prosody as study_prosody
from .short_term.study import study_short_term as study_short_term
