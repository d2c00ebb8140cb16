from .conversion import convert as convert
from .dataset.builder import build as build
from .dataset.contact_sheet import plot_contact_sheet as plot_contact_sheet
from .dataset.export import export_dataset as export_dataset
from .dataset.reader import Dataset as Dataset
from .dataset.verification import verify_dataset as verify_dataset
from .errors import InputError as InputError
from .errors import NoGainMapError as NoGainMapError
from .formats.colour_defaults import ColourDefaults as ColourDefaults
from .formats.reader import read_hdr as read_hdr
from .formats.reader import read_sdr as read_sdr
from .formats.writer import write_hdr as write_hdr
from .gain import Pair as Pair
from .image import HdrImage as HdrImage
from .image import SdrImage as SdrImage
from .inspection import inspect as inspect
from .runtime.executor import Workers as Workers

__version__: str
