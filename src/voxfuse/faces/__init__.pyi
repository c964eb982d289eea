from .checks import comparison_notices as comparison_notices, screen_faces as screen_faces
from .cue import (
    FACE as FACE,
    NO_FACE as NO_FACE,
    FaceCalibration as FaceCalibration,
    FaceCue as FaceCue,
)
from .matcher import Faceprint as Faceprint
from .training import fit_face_cue as fit_face_cue
