"""A PNG encoder specialized for grayscale attention grids.

Nearly every pixel row of a grid repeats the row above, so the "Up" filter turns it into a run of zeros.
Pillow cannot be told to use one filter: it tries every filter on every row, and takes three times as long.
The pixel rows that show the column labels compress poorly with run-length encoding. They are the same for
every head, so they are compressed once with zlib's slower default strategy and then reused.
"""

import struct
import zlib
from functools import lru_cache

import numpy as np

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_UP_FILTER = 2  # the PNG filter type that stores each byte as its difference from the byte above
_ZLIB_HEADER, _LAST_BLOCK = b"\x78\x01", b"\x03\x00"


def encode_grid_png(pixels: np.ndarray, shared_rows: slice) -> bytes:
    """Encode `pixels` ([row, column], uint8) as a PNG.

    `shared_rows` selects the pixel rows that are identical in consecutive calls, which are the column labels.
    Their compressed bytes are cached and reused.
    """
    height, width = pixels.shape
    rows = np.empty((height, 1 + width), np.uint8)
    rows[:, 0], rows[0, 1:] = _UP_FILTER, pixels[0]
    np.subtract(pixels[1:], pixels[:-1], out=rows[1:, 1:])
    # The shared rows use filter type 0 (none), so that their bytes do not depend on the row above them.
    rows[shared_rows, 0], rows[shared_rows, 1:] = 0, pixels[shared_rows]
    stream = (
        _ZLIB_HEADER,
        _deflate_blocks(rows[: shared_rows.start].data, zlib.Z_RLE),
        _deflate_shared_rows(rows[shared_rows].tobytes()),
        _deflate_blocks(rows[shared_rows.stop :].data, zlib.Z_RLE),
        _LAST_BLOCK,
        struct.pack(">I", zlib.adler32(rows.data)),
    )
    chunks = (
        (b"IHDR", struct.pack(">IIB4x", width, height, 8)),  # 8-bit grayscale, no interlacing
        (b"IDAT", b"".join(stream)),
        (b"IEND", b""),
    )
    return _SIGNATURE + b"".join(
        struct.pack(">I", len(body)) + chunk_type + body + struct.pack(">I", zlib.crc32(chunk_type + body))
        for chunk_type, body in chunks
    )


def _deflate_blocks(rows: bytes | memoryview, strategy: int) -> bytes:
    """Compress `rows` into byte-aligned, self-contained deflate blocks, which can be concatenated."""
    compressor = zlib.compressobj(zlib.Z_BEST_COMPRESSION, wbits=-zlib.MAX_WBITS, strategy=strategy)
    return compressor.compress(rows) + compressor.flush(zlib.Z_SYNC_FLUSH)


@lru_cache(maxsize=1)
def _deflate_shared_rows(rows: bytes) -> bytes:
    return _deflate_blocks(rows, zlib.Z_DEFAULT_STRATEGY)
