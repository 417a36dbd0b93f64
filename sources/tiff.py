"""Where a TIFF keeps its directories, which GDAL needs before it can say where the blocks are."""

import struct

from .cache import CachedFile

# In bytes, by the number of a field's type (TIFF 6.0 and BigTIFF); all others have one.
_TYPE_SIZES = {3: 2, 4: 4, 5: 8, 8: 2, 9: 4, 10: 8, 11: 4, 12: 8, 13: 4, 16: 8, 17: 8, 18: 8}
_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_MOST_DIRECTORIES = 64
_MOST_BYTES = 2**25


def download_directories(file: CachedFile) -> None:
    """They may lie anywhere in a file that is not cloud-optimised."""
    if (signature := file.read(0, 4)) not in _SIGNATURES:
        raise file.rejected("is no GeoTIFF")
    order = "<" if signature.startswith(b"II") else ">"
    pointer, counter = ("Q", "Q") if b"+" in signature else ("I", "H")
    pointer_size, counter_size = (struct.calcsize(order + kind) for kind in (pointer, counter))

    def unpack(start: int, layout: str, times: int = 1) -> list[tuple[int, ...]]:
        length = times * struct.calcsize(order + layout)
        if length > _MOST_BYTES or len(content := file.read(start, length)) < length:
            raise file.rejected("is damaged")
        return list(struct.iter_unpack(order + layout, content))

    spans, link = [], pointer_size
    for _ in range(_MOST_DIRECTORIES):
        if not (start := unpack(link, pointer)[0][0]):
            break
        entries = unpack(start, counter)[0][0]
        for _, kind, count, offset in unpack(start + counter_size, f"HH2{pointer}", entries):
            if (length := count * _TYPE_SIZES.get(kind, 1)) > pointer_size:
                spans.append((offset, offset + length))
        link = start + counter_size + entries * (4 + 2 * pointer_size)
    if sum(end - start for start, end in spans) > _MOST_BYTES:
        raise file.rejected("is damaged")
    for span in file.missing(spans):
        file.download(span)
