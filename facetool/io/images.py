"""Reads and encodes still images."""

import io
import struct
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import simplejpeg
from PIL import Image, PngImagePlugin, UnidentifiedImageError

from facetool.compute.backend import Array
from facetool.errors import InputError, naming
from facetool.files import reading
from facetool.io.picture import MOST_PIXELS, Orientation, Picture, check_size
from facetool.io.signature import SIGNATURE

Image.MAX_IMAGE_PIXELS = MOST_PIXELS  # Pillow's own limit is lower

# The content decides among these. Pillow knows more, some of which run other programs.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "AVIF", "JPEG2000")
_ENCODERS: dict[str, dict[str, Any]] = {
    ".png": {"format": "PNG", "compress_type": zlib.Z_RLE},  # as small, and much faster
    **{suffix: {"format": "JPEG", "quality": 95} for suffix in (".jpg", ".jpeg")},
    **{suffix: {"format": "TIFF"} for suffix in (".tif", ".tiff")},
    ".webp": {"format": "WEBP", "quality": 95},
}
WRITTEN_SUFFIXES = tuple(_ENCODERS)

_ORIENTATION_TAG, _BIT_DEPTH_TAG = 274, 258
_ORIENTATIONS = {
    2: Orientation(mirror=True),
    3: Orientation(mirror=True, flip=True),
    4: Orientation(flip=True),
    5: Orientation(transpose=True),
    6: Orientation(transpose=True, mirror=True),
    7: Orientation(transpose=True, mirror=True, flip=True),
    8: Orientation(transpose=True, flip=True),
}
_DECODING_ERRORS = (OSError, ValueError, SyntaxError, EOFError, RuntimeError, TypeError, struct.error)


def read_image(path: Path) -> Picture:
    """The image as it is displayed. Of an animation or a file with several pages, that is the first."""
    with reading(), path.open("rb") as file:
        try:
            image = _open(file)
            check_size(*image.size)
            pixels = _quick_jpeg(image, file)
            if pixels is None:
                image.load()
                pixels = _pixels(image)
        except Image.DecompressionBombError as error:
            raise InputError(f"the image is over the limit of {MOST_PIXELS // 10**6} megapixels") from error
        except UnidentifiedImageError as error:
            raise InputError("it is not an image in a format that facetool reads") from error
        except _DECODING_ERRORS as error:
            raise InputError(f"the image is damaged or cut off ({str(error).strip()})") from error
        return Picture(_orientation(image).apply(pixels), _profile(image, b"RGB "))


def read_levels(path: Path) -> Array:
    """The transparency or, with none, the grey levels, as float32 from 0 to 1 and in up to 16 bits."""
    pixels = read_image(path).pixels
    with reading(), path.open("rb") as file:
        if (image := _open(file)).mode == "I;16":
            return _orientation(image).apply(np.asarray(image)) / np.float32(65535)
    return (pixels[..., 3] if pixels.shape[2] == 4 else pixels.mean(axis=2, dtype=np.float32)) / np.float32(255)


def image_size(path: Path) -> tuple[int, int]:
    with naming(path):
        return read_image(path).size


def encode_image(picture: Picture, suffix: str, comment: str = SIGNATURE) -> bytes:
    """The bytes of an image file, with the picture's colour profile and none of its other metadata."""
    options, text = _ENCODERS[suffix.lower()], PngImagePlugin.PngInfo()
    text.add_text("Comment", comment)
    # Each format takes the one of these that it knows.
    options = options | {"pnginfo": text, "comment": comment, "description": comment}
    options |= {"xmp": f"<!-- {comment} -->".encode()} if options["format"] == "WEBP" else {}
    pixels = picture.opaque() if options["format"] == "JPEG" else picture.pixels
    encoded = io.BytesIO()
    try:
        Image.fromarray(pixels).save(encoded, icc_profile=picture.profile, **options)
    except (OSError, ValueError) as error:
        raise InputError(f"the picture cannot be saved as {suffix} ({error})") from error
    return encoded.getvalue()


def _open(file: BinaryIO) -> Image.Image:
    start = file.read(8)
    if not start:
        raise InputError("the file is empty")
    if start[4:] != b"ftyp":
        return Image.open(file, formats=_FORMATS)
    import pillow_heif

    pillow_heif.register_heif_opener()
    return Image.open(file, formats=("AVIF", "HEIF"))


def _quick_jpeg(image: Image.Image, file: BinaryIO) -> Array | None:
    """Decode a plain JPEG at twice Pillow's speed, and notice damage that Pillow would paint grey."""
    if image.format not in ("JPEG", "MPO") or image.mode == "CMYK" or _profile(image, b"GRAY"):
        return None
    file.seek(0)
    try:
        return np.asarray(simplejpeg.decode_jpeg(file.read(), strict=True))
    except ValueError as error:
        complaint = str(error).lower()
        if "premature end" in complaint:
            raise InputError("the JPEG data ends early") from error
        if "corrupt" in complaint and "extraneous" not in complaint:
            raise
        return None  # a harmless oddity


def _pixels(image: Image.Image) -> Array:
    if image.mode == "F" or image.mode.startswith("I"):
        image = _eight_bit(image)
    alpha = image.convert("RGBA").getchannel("A") if image.has_transparency_data else None
    image = _rgb(image)
    if alpha is not None and alpha.getextrema() != (255, 255):
        image.putalpha(alpha)
    return np.asarray(image)


def _eight_bit(grey: Image.Image) -> Image.Image:
    values = np.asarray(grey)
    (bits, *_) = getattr(grey, "tag_v2", {}).get(_BIT_DEPTH_TAG, (16,))
    white = 1 if grey.mode == "F" else 2 ** min(bits, 16) - 1
    image = Image.fromarray(np.rint(np.nan_to_num(values * np.float32(255 / white)).clip(0, 255)).astype(np.uint8))
    if "transparency" in grey.info:
        image.putalpha(Image.fromarray(values != grey.info["transparency"]))
    image.info["icc_profile"] = grey.info.get("icc_profile")
    return image


def _rgb(image: Image.Image) -> Image.Image:
    """An RGB file cannot carry a grey or CMYK profile, so those colours become sRGB."""
    for space, mode in ((b"GRAY", "L"), (b"CMYK", "CMYK")):
        if profile := _profile(image, space):
            from PIL import ImageCms

            with suppress(ImageCms.PyCMSError):  # viewers pass over a broken profile too
                source, target = io.BytesIO(profile), ImageCms.createProfile("sRGB")
                image = ImageCms.profileToProfile(image.convert(mode), source, target, outputMode="RGB") or image
    return image.convert("RGB")


def _profile(image: Image.Image, space: bytes) -> bytes | None:
    profile = image.info.get("icc_profile")
    return profile if isinstance(profile, bytes) and profile[16:20] == space else None


def _orientation(image: Image.Image) -> Orientation:
    try:
        return _ORIENTATIONS.get(image.getexif().get(_ORIENTATION_TAG, 1), Orientation())
    except _DECODING_ERRORS:  # viewers show an image with broken EXIF as it is stored
        return Orientation()
