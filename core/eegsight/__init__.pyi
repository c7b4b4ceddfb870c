from .analysis.scores import score as score
from .data.layouts import inspect as inspect
from .data.layouts import open_dataset as open_dataset
from .data.simulation.writing import simulate as simulate
from .errors import EEGSightError as EEGSightError
from .pipeline.running import run as run
from .study.importing import import_latents as import_latents
from .study.reader import open_study as open_study

__version__: str
