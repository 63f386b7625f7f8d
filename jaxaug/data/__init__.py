"""The host stage: on the CPU, it decodes, crops to size and casts. tf.data schedules that.

The names in `__init__.pyi` load on first use. `load` imports TensorFlow.
"""

from jaxaug._util.packages import lazy_names, require_full_install, require_posix

require_posix("jaxaug.data")
require_full_install("jaxaug.data")
__getattr__, __dir__, __all__ = lazy_names(__name__, __file__)
