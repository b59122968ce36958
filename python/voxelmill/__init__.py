"""Voxelmill turns raw image stacks into denoised, aligned, deskewed and reconstructed volumes."""

from ._align import align as align
from ._align import register as register
from ._beams import ConeBeam as ConeBeam
from ._beams import FanBeam as FanBeam
from ._beams import ParallelBeam as ParallelBeam
from ._center import Center as Center
from ._center import find_center as find_center
from ._deconvolve import deconvolve as deconvolve
from ._devices import Device as Device
from ._devices import auto_device as auto_device
from ._devices import devices as devices
from ._devices import release_memory as release_memory
from ._drawing import draw_keypoints as draw_keypoints
from ._drawing import draw_matches as draw_matches
from ._errors import ArgumentError as ArgumentError
from ._errors import CompileError as CompileError
from ._errors import DeviceError as DeviceError
from ._errors import Error as Error
from ._errors import FileError as FileError
from ._errors import FormatError as FormatError
from ._errors import OutOfMemoryError as OutOfMemoryError
from ._errors import ResultError as ResultError
from ._errors import VoxelmillWarning as VoxelmillWarning
from ._features import KEYPOINT as KEYPOINT
from ._features import Keypoints as Keypoints
from ._features import match as match
from ._features import sift as sift
from ._features import write_matches as write_matches
from ._files import read as read
from ._files import read_angles as read_angles
from ._files import write as write
from ._image import Image as Image
from ._interop import DeviceArray as DeviceArray
from ._interop import DeviceHandles as DeviceHandles
from ._interop import Event as Event
from ._interop import Queue as Queue
from ._interop import adopt_device as adopt_device
from ._interop import device_handles as device_handles
from ._kernel import Kernel as Kernel
from ._kernel import KernelHandles as KernelHandles
from ._kernel import LocalMemory as LocalMemory
from ._kernel import elementwise as elementwise
from ._lazy import LazyImage as LazyImage
from ._native import version as _version
from ._operations import *  # noqa: F403
from ._pipeline import Pipeline as Pipeline
from ._pipeline import open as open
from ._statistics import Statistics as Statistics
from ._statistics import statistics as statistics
from ._texture import OpenGLTexture as OpenGLTexture
from ._texture import PendingDownload as PendingDownload
from ._texture import Texture as Texture
from ._texture import TextureHandles as TextureHandles
from ._texture import TextureSupport as TextureSupport
from ._texture import texture_support as texture_support
from ._tomography import *  # noqa: F403
from ._transforms import Alignment as Alignment
from ._transforms import Registration as Registration
from ._transforms import read_transforms as read_transforms
from ._transforms import transform_points as transform_points
from ._transforms import write_transforms as write_transforms

__version__: str = _version
