"""Decode and explore what a person saw from their EEG."""

import lazy_loader

__version__ = "0.1.0"

# Names come from __init__.pyi and load on first use, which keeps `eegsight --help` instant.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
