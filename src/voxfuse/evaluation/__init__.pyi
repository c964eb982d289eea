from .metrics import (
    Cost as Cost,
    DetCurve as DetCurve,
    actual_dcf as actual_dcf,
    cllr as cllr,
    eer as eer,
    min_cllr as min_cllr,
    min_dcf as min_dcf,
)
from .summary import Measuring as Measuring, summarise as summarise
