from .api import embed as embed
from .api import read as read
from .result import Geometry as Geometry
from .result import Reading as Reading
