"""Writes an archive with one tensor, fc.weight, which has a NaN at [1, 0]."""

import math
import struct
import sys
import zipfile

header = b"{'descr': '<f4', 'fortran_order': False, 'shape': (2, 2)}".ljust(117) + b"\n"
values = struct.pack("<4f", 1, 2, math.nan, 4)
with zipfile.ZipFile(sys.argv[1], "w", zipfile.ZIP_DEFLATED) as archive:
    archive.writestr(
        "fc.weight.npy", b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header + values
    )
