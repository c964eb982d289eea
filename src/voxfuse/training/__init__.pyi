from .calibration import calibrate as calibrate
from .faces import add_faces as add_faces
from .fit import train as train
