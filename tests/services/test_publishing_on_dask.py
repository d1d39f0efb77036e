"""The publishing transform on Dask workers that do not have Pagequarry installed."""

from pipelines.runners import code_shipped, new_pipeline, run_to_end
from schemas.publishing import Sinks
from tests.services.servers.dask_cluster import run_dask_cluster
from tests.sinks.test_hbase import start_server
from tests.support.files import make_pdf, write_files
from tests.support.tables import read_texts
from transforms.sinks.graph import Publish
from transforms.store.access import standing_still


def test_workers_send_and_remove(run_ingest, tmp_path, input_directory, output_directory):
    with start_server() as server, run_dask_cluster(tmp_path / "dask", [{}, {}]) as cluster:
        write_files(input_directory, {"deleted.pdf": make_pdf("deleted")})
        run_ingest(input_directory, output_directory, **server.options)
        (input_directory / "deleted.pdf").unlink()
        write_files(input_directory, {f"{name}.pdf": make_pdf(name, 3) for name in "abcd"})
        run_ingest(input_directory, output_directory, prune=True)
        pipeline = new_pipeline("DaskRunner", [f"--dask_client_address={cluster.address}"])
        with standing_still(output_directory), code_shipped(pipeline):
            pipeline | Publish(output_directory, Sinks(**server.options))
            run_to_end(pipeline).client.close()  # Beam leaves it open.
        assert server.list_texts() == read_texts(output_directory)
        assert server.rows_sent == 13
