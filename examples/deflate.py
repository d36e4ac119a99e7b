"""A framing: compress with zlib, then stuff away the NUL bytes as the base class does."""

import zlib

from mppsim.plugins import Framing


class Deflate(Framing):
    name = "deflate"

    def encode(self, data):
        return super().encode(zlib.compress(data, level=1))

    def decode(self, text):
        return zlib.decompress(super().decode(text))
