"""The API for dataset plugins: verified downloads, the cache, file readers and size limits."""

from mvbench.data.cache import load_cached_arrays
from mvbench.data.description import DatasetDescription, DescribedDataUnavailable, ViewDescription
from mvbench.data.download import RemoteFile
from mvbench.data.limits import MAX_SAMPLES, MAX_VALUES, MAX_VIEWS
from mvbench.data.readers.formats.r_objects import read_r_objects
from mvbench.data.readers.settings import FileSettings
from mvbench.data.user_files import read_matlab

__all__ = [
    "MAX_SAMPLES",
    "MAX_VALUES",
    "MAX_VIEWS",
    "DatasetDescription",
    "DescribedDataUnavailable",
    "FileSettings",
    "RemoteFile",
    "ViewDescription",
    "load_cached_arrays",
    "read_matlab",
    "read_r_objects",
]
