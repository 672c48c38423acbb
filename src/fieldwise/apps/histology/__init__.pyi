from .api import find_nuclei as find_nuclei
from .api import find_nuclei_file as find_nuclei_file
from .api import separate_stains as separate_stains
from .api import separate_stains_file as separate_stains_file
from .result import Nuclei as Nuclei
from .result import Stains as Stains
