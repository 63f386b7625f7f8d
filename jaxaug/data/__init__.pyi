from .checking import check as check
from .loader import Loader as Loader
from .loader import load as load
from .packing import pack as pack
from .single import read_image as read_image
