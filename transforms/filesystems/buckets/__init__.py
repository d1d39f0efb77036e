"""S3 and Google Cloud Storage. A local run imports nothing from this package."""
