import http.client
import io
import socket
from unittest.mock import Mock
from urllib.parse import urlsplit

import psutil
import pytest
from PIL import Image

from pipelines import serve
from tests.support.exports import build_saf
from tests.support.files import make_pdf, write_files
from tests.web.running import start_web_server
from transforms.web.scaling import scale_image


@pytest.fixture(scope="module")
def served_output(run_local_ingest, tmp_path_factory):
    directory = tmp_path_factory.mktemp("command")
    run_local_ingest(write_files(directory / "in", {"a.pdf": make_pdf("needle")}), directory / "out")
    return str(directory / "out")


def test_the_server_binds_loopback_and_prefixes_links(served_output):
    with start_web_server(served_output, "--public-url=https://Example.org/theses/") as address:
        port = urlsplit(address).port
        (process,) = (child for child in psutil.Process().children() if "pipelines.serve" in child.cmdline())
        assert [tuple(connection_info.laddr) for connection_info in process.net_connections()] == [("127.0.0.1", port)]
        connection = http.client.HTTPConnection("127.0.0.1", port)
        connection.request("GET", "/theses/?q=needle", headers={"Host": "example.org"})
        page = connection.getresponse().read().decode()
        connection.close()
    assert "<mark>needle</mark>" in page and page.count('href="/') == page.count('href="/theses/') > 5


def test_a_usage_error_names_its_cause(served_output, tmp_path, capsys):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        for arguments, message in (
            ([str(tmp_path)], "not an output"),
            ([served_output, f"--port={listener.getsockname()[1]}"], "Choose another with --port"),
            ([served_output, "--port=70000"], "from 0 to 65535"),
            ([served_output, "--public-url=example.org"], "--public-url must be like"),
            ([served_output, "--public-url=https://example.org/?a=b"], "--public-url must be like"),
        ):
            assert serve.main(arguments) == 2
            assert message in capsys.readouterr().err


def test_files_that_require_assume_public_are_reported(
    run_local_ingest, input_directory, output_directory, monkeypatch, capsys
):
    run_local_ingest(write_files(input_directory, build_saf("a", {"a.pdf": make_pdf()})), output_directory)
    monkeypatch.setattr(serve, "serve", Mock())
    for flags in ([], ["--assume-public"]):
        assert serve.main([str(output_directory), *flags]) == 0
        assert ("unknown: 1 document." in capsys.readouterr().err) == (not flags)


@pytest.mark.parametrize(
    ("mode", "colour", "image_format"),
    [("I;16", 0x8080, "PNG"), ("CMYK", (0, 0, 0, 127), "JPEG"), ("RGB", (128,) * 3, "JPEG2000"), ("LA", 128, "PNG")],
)
def test_images_of_any_mode_are_scaled_and_rotated(mode, colour, image_format):
    saved = io.BytesIO()
    Image.new(mode, (80, 40), colour).save(saved, image_format)
    (png,) = scale_image(Mock(), saved.getvalue(), 90, 20)
    image = Image.open(io.BytesIO(png))
    assert image.size == (10, 20)
    assert mode == "LA" or image.convert("L").getpixel((5, 5)) == pytest.approx(128, abs=2)
    assert not list(scale_image(Mock(), saved.getvalue()[:30], 0, 20))
