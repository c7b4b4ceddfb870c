from .analysis.score_rows import score as score
from .analysis.sweeps import score_sweeps as score_sweeps
from .data.downloads.fetching import download as download
from .data.layouts import inspect as inspect
from .data.layouts import open_dataset as open_dataset
from .data.preprocessing.preparing import preprocess as preprocess
from .data.simulation.writing import simulate as simulate
from .errors import EEGSightError as EEGSightError
from .image_metrics.comparing import compare_images as compare_images
from .pipeline.exporting import export as export
from .pipeline.generating import generate as generate
from .pipeline.importing import import_reconstructions as import_reconstructions
from .pipeline.predicting import load_model as load_model
from .pipeline.predicting import predict as predict
from .pipeline.running import run as run
from .pipeline.sweeping import sweep as sweep
from .reporting.writing import report as report
from .sharing import share as share
from .study.importing import import_latents as import_latents
from .study.perceptogram import import_perceptogram as import_perceptogram
from .study.reader import open_study as open_study
from .targets.captioning import caption as caption

__version__: str
