"""Images for the tests of image validation and metadata removal."""

import io

import numpy as np
from PIL import ExifTags, Image, ImageCms, PngImagePlugin

SVG_TEMPLATE = '<svg xmlns="http://www.w3.org/2000/svg" xmlns:x="http://www.w3.org/1999/xlink">{}</svg>'
SECRET = b"private-address"
ICC_PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def create_photo(image_format, orientation=6, mode="RGB", frame_count=1, **options):
    """Return a 40 x 24 noise image with a GPS position, and `SECRET` in its metadata and trailing bytes."""
    pixels = np.random.default_rng(0).integers(0, 256, (frame_count, 24, 40, 3), dtype=np.uint8)
    first, *others = (Image.fromarray(frame).convert(mode) for frame in pixels)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation], exif[ExifTags.Base.Artist] = orientation, SECRET.decode()
    exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSLatitude: (48.0, 51.0, 29.0)}
    png_info = PngImagePlugin.PngInfo()
    png_info.add_text("Author", SECRET.decode())
    png_info.add_text("Comment", SECRET.decode(), zip=True)
    png_info.add_itxt("XML:com.adobe.xmp", SECRET.decode())
    options |= {
        "exif": exif,
        "icc_profile": ICC_PROFILE,
        "xmp": SECRET,
        "comment": SECRET,
        "pnginfo": png_info,
    }
    if others:
        options |= {"save_all": True, "append_images": others, "duration": 70, "loop": 3}
    stream = io.BytesIO()
    first.save(stream, image_format, **options)
    return stream.getvalue() + SECRET
