"""Local disks, S3 and Google Cloud Storage behind one protocol. A local run imports nothing from `buckets`."""
