"""The benchmark suite for multi-view clustering. `__init__.pyi` lists the public names."""

import lazy_loader

from mvbench.registry import import_log as _import_log

_import_log.start_recording()
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
