"""Venule: estimate what cannot be measured cheaply in a patient.

The public names are listed in ``__init__.pyi`` and imported on first use, so that importing
the package loads no numerical library.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
