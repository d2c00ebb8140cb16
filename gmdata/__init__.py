"""SDR and gain-map pairs from RAW files, HDR scenes and gain-map photos."""

import lazy_loader

__version__ = "0.1.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
