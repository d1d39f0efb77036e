"""The output directory: staging, committing and reading."""
