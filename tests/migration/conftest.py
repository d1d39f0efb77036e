import csv

import pytest

from pipelines.migrate import migrate
from schemas.options import MigrateOptions


@pytest.fixture
def run_migrate(input_directory, output_directory):
    """Migrate `input_directory` to `output_directory`."""
    return lambda **options: migrate(MigrateOptions(inputs=[input_directory], output=output_directory, **options))


@pytest.fixture
def read_sheet(output_directory):
    """Read one CSV file of the output."""

    def read_rows(name):
        with open(output_directory / f"{name}.csv", encoding="utf-8", newline="") as file:
            return list(csv.DictReader(file))

    return read_rows
