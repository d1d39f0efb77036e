"""Content hashes of PDF objects, so that page ranges derive the same `image_id` independently."""

import hashlib

from pikepdf import Array, Dictionary, Object, Stream

from transforms.pdf import objects

# The keys that affect how a stream is decoded or an image is rendered.
_SIGNIFICANT_KEYS = frozenset(
    "/Width /Height /BitsPerComponent /ColorSpace /Decode /Filter /DecodeParms /ImageMask /Mask /SMask /Matte "
    "/SMaskInData /N /Alternate /Range /FunctionType /Domain /Size /BitsPerSample /Encode".split()
)


class ObjectHasher:
    """Hashes each indirect object of a document once."""

    def __init__(self) -> None:
        self._cache: dict[tuple[int, int], bytes] = {}

    def hash_object(self, value: object) -> bytes:
        if not isinstance(value, Object):
            return repr(value).encode()
        if not value.is_indirect:
            return self._hash_content(value)
        key = value.objgen
        if key not in self._cache:
            self._cache[key] = b"itself"  # The digest of a cyclic reference.
            self._cache[key] = self._hash_content(value)
        return self._cache[key]

    def _hash_content(self, value: Object) -> bytes:
        if isinstance(value, Stream):
            digest = hashlib.sha256(value.get_raw_stream_buffer())
            keys = sorted(_SIGNIFICANT_KEYS.intersection(value.keys()))
            parts = [key.encode() + self.hash_object(value[key]) for key in keys]
        elif isinstance(value, Dictionary):
            digest = hashlib.sha256()
            parts = [ascii(key).encode() + self.hash_object(member) for key, member in sorted(value.items())]
        elif isinstance(value, Array):
            digest = hashlib.sha256()
            parts = [self.hash_object(member) for member in objects.list_items(value)]
        else:
            return value.unparse(resolved=True)
        digest.update(b" ".join(parts))
        return digest.digest()
