"""Venule: estimate what cannot be measured cheaply in a patient.

The public names are listed in ``__init__.pyi`` and imported on first use, so that importing
the package loads no numerical library.
"""

import lazy_loader

from venule.garbage import rare_collections

_import_name, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__getattr__ = rare_collections()(_import_name)
