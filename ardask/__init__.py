"""Find atmospheric rivers in decades of water-vapour maps."""

import lazy_loader

# The names in __init__.pyi load on first use, so that --help and workers import only what they need.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
