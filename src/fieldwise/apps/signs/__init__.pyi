from .api import find_landmarks as find_landmarks
from .api import load as load
from .api import train as train
from .landmarks import Landmarks as Landmarks
from .model import Model as Model
from .transcript import TimedGloss as TimedGloss
from .transcript import Transcript as Transcript
from .validation import Validation as Validation
