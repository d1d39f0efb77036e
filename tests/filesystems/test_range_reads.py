from transforms.filesystems.buckets.client import ObjectMetadata
from transforms.filesystems.buckets.paths import BucketPath


def test_reading_a_header_requests_at_most_8_kib(monkeypatch):
    """The size must not follow io.DEFAULT_BUFFER_SIZE, since the entire object is downloaded afterwards."""
    byte_ranges = []

    def read_range(path, byte_range, version):
        byte_ranges.append(byte_range)
        return bytes(len(byte_range)), version

    monkeypatch.setattr(BucketPath, "read_versioned", read_range)
    with BucketPath("s3://bucket/a.pdf").open(metadata=ObjectMetadata("a.pdf", 1 << 20)) as file:
        assert file.read(1024) == bytes(1024)
    assert byte_ranges == [range(8 << 10)]
