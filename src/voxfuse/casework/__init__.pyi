from .case import Case as Case
from .examination import Examination as Examination, examine as examine
