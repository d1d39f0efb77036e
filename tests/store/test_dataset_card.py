import re

import pyarrow.parquet as pq
import yaml

from schemas.tables import MANIFEST_TABLE, TABLES
from tests.support.files import make_pdf, write_files
from tests.support.training import build_collection


def read_checked_configs(out):
    card = (out / "README.md").read_text()
    counts = {table: pq.read_table(out / table).num_rows for table in TABLES if table != MANIFEST_TABLE}
    assert {table: int(count) for table, count in re.findall(r"\| `(\w+)` \|.*?\| (\d+) \|", card)} == counts
    configs = {config["config_name"]: config for config in yaml.safe_load(card.split("---")[1])["configs"]}
    assert configs.keys() == {table for table, count in counts.items() if count}
    return configs


def test_each_commit_updates_the_card_without_input_paths_or_text(run_local_ingest, input_directory, output_directory):
    run_local_ingest(write_files(input_directory, build_collection()), output_directory)
    first = read_checked_configs(output_directory)
    assert not re.search(
        rf"Ledger|copy\.pdf|slate|{input_directory.parent.name}", (output_directory / "README.md").read_text()
    )
    (output_directory / "README.md").unlink()
    run_local_ingest(input_directory, output_directory)
    assert read_checked_configs(output_directory) == first
    (input_directory / "bad.pdf").unlink()
    run_local_ingest(write_files(input_directory, {"more.pdf": make_pdf()}), output_directory, prune=True)
    second = read_checked_configs(output_directory)
    assert "errors" in first.keys() - second.keys()
    assert second["pages"] != first["pages"]
