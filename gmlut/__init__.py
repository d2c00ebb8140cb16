"""Gain-map inverse tone mapping: training of GMLUT and its baselines, and conversion of SDR images to HDR."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
