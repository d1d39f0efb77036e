"""The web interface in Chromium, directly and behind nginx.

If PAGEQUARRY_SCREENSHOTS is set to a directory, the tests save screenshots there.
"""

import io
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pikepdf
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from tests.services.servers.programs import find_free_port, install_conda_package, is_listening, run_server
from tests.support.running import PROJECT
from tests.web.running import start_web_server
from tests.web.sample_inputs import MARKUP, write_theses

# DNS resolution is disabled, so the browser can connect only to the test servers.
_FLAGS = [
    "--disable-quic",
    "--host-resolver-rules=MAP library.example.org 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
_DESKTOP, _PHONE = {"width": 1200, "height": 800}, {"width": 360, "height": 740}

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def theses(run_ingest, tmp_path_factory):
    directory = tmp_path_factory.mktemp("theses")
    run_ingest(write_theses(directory / "in"), directory / "out")
    (directory / "in/moved.pdf").unlink()
    return directory / "out"


@pytest.fixture(scope="module")
def site(theses):
    with start_web_server(theses) as address:
        yield address


@pytest.fixture(scope="module")
def browser():
    assert shutil.which("chromium"), "Chromium is not on PATH. On Debian, run: sudo apt-get install chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=_FLAGS)


@pytest.fixture
def open_page(browser):
    """A function that opens a URL. Teardown asserts that no page had an error or made a cross-origin request."""
    errors, contexts = [], []

    def open_url(address, viewport=_DESKTOP, **settings):
        origin = re.match(r"\w+://[^/]+/", address)[0]
        contexts.append(browser.new_context(viewport=viewport, **settings))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: "Content Security Policy" in message.text and errors.append(message.text))
        page.on("request", lambda request: request.url.startswith(origin) or errors.append(request.url))
        page.goto(address)
        return page

    yield open_url
    for context in contexts:
        context.close()
    assert not errors


def assert_page_fits(page, name):
    """Assert that all images load and that the page is no wider than the viewport."""
    for image in page.locator("img").all():
        image.evaluate("image => { image.loading = 'eager'; return image.decode(); }")
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
    if directory := os.environ.get("PAGEQUARRY_SCREENSHOTS"):
        page.screenshot(path=Path(directory, f"{name}.png"))


def press_and_navigate(page, key):
    with page.expect_navigation():
        page.keyboard.press(key)


def follow_link(page, name):
    with page.expect_navigation():
        page.get_by_role("link", name=name).first.click()


def test_a_search_is_filtered_by_facets_and_its_url_can_be_shared(open_page, site):
    page = open_page(site)
    page.get_by_role("searchbox").fill("sediment")
    press_and_navigate(page, "Enter")
    expect(page.locator("h1")).to_have_text("5 documents for sediment")
    expect(page.locator(".badge")).to_have_text("Embargoed until 2999-01-01")
    follow_link(page, "Marine Institute")
    follow_link(page, "2021")
    shared = open_page(page.url)
    expect(shared.locator(".result h2")).to_have_text(["Sediment transport in tidal rivers"])
    follow_link(shared, "Year: 2021")
    expect(shared.locator(".result")).to_have_count(2)


def test_keyboard_shortcuts_navigate_between_matches(open_page, site):
    page = open_page(site)
    page.keyboard.press("/")
    page.keyboard.type('"spring tide"')
    press_and_navigate(page, "Enter")
    for key in "jjjk":
        page.keyboard.press(key)
    expect(page.locator(".result h2 a").nth(1)).to_be_focused()
    press_and_navigate(page, "Enter")
    position = int(page.get_by_role("status").inner_text().split()[0])
    for key, step in (("n", 1), ("n", 2), ("p", 1)):
        press_and_navigate(page, key)
        expect(page.get_by_role("status")).to_contain_text(f"{position + step} of")
        expect(page.locator(".preview .current")).to_be_in_viewport()
    expect(open_page(page.url).get_by_role("status")).to_contain_text(f"{position + 1} of")
    number = int(page.get_by_role("spinbutton").input_value())
    press_and_navigate(page, "ArrowRight" if number == 1 else "ArrowLeft")
    expect(page.get_by_role("spinbutton")).to_have_value(str(number - 1 or 2))


@pytest.mark.parametrize("viewport", [_DESKTOP, _PHONE])
def test_a_highlight_covers_its_words(open_page, site, viewport):
    page = open_page(f'{site}?q="2.+Method"&file=thesis-1.pdf', viewport | {"height": 1500})
    follow_link(page, "Page 3")
    # The heading is the only text in the top eighth of the page.
    image = Image.open(io.BytesIO(page.locator(".preview").screenshot())).convert("RGB")
    red, _, blue = np.asarray(image, int)[5 : image.height // 8, 5:-5].transpose(2, 0, 1)
    text_pixels, highlight_pixels = np.argwhere(red < 100), np.argwhere((red > 200) & (blue < 130))
    margins = np.concatenate(
        [text_pixels.min(axis=0) - highlight_pixels.min(axis=0), highlight_pixels.max(axis=0) - text_pixels.max(axis=0)]
    )
    assert margins.min() >= -1 and margins.max() <= image.width / 50


def test_selected_pages_are_downloaded_without_javascript(open_page, site):
    page = open_page(f"{site}?q=the&file=thesis-2.pdf", java_script_enabled=False)
    follow_link(page, "Salt marshes")
    page.get_by_label("only some pages").fill("2, 4-5")
    with page.expect_download() as download:
        page.get_by_role("button", name="Get pages").click()
    with pikepdf.open(download.value.path()) as copy:
        assert [str(pdf_page.Annots[0].Subtype) for pdf_page in copy.pages] == ["/Highlight"] * 3


@pytest.mark.parametrize(("name", "viewport"), [("desktop", _DESKTOP), ("phone", _PHONE)])
def test_every_view_fits_the_viewport_and_loads_its_images(open_page, site, name, viewport):
    page = open_page(f"{site}?q=sediment+%22spring+tide%22", viewport)
    assert page.get_by_role("link", name="Marine Institute").is_visible() == (name == "desktop")
    assert_page_fits(page, f"{name}-search")
    follow_link(page, "Sediment transport")
    assert_page_fits(page, f"{name}-page")
    follow_link(page, "Images in this document")
    expect(page.locator("figure")).to_have_count(12)
    assert_page_fits(page, f"{name}-images")
    follow_link(page, "Report")
    expect(page.locator(".figures b")).to_have_text(["6", "29", "27"])
    assert_page_fits(page, f"{name}-report")
    assert_page_fits(open_page(f"{site}?q=cores", viewport, color_scheme="dark"), f"{name}-dark")


def test_markup_in_a_document_is_shown_and_not_run(open_page, site):
    page = open_page(f"{site}?q=hostile", _PHONE, bypass_csp=True)
    expect(page.locator(".result h2")).to_have_text(MARKUP)
    follow_link(page, "Page 1")
    expect(page.locator(".text")).to_contain_text(MARKUP)
    assert page.title() == f"{MARKUP} · Pagequarry"
    assert_page_fits(page, "markup")


def test_a_page_whose_source_file_is_missing_shows_its_text(open_page, site):
    page = open_page(f"{site}?q=wanderer")
    follow_link(page, "Page 1")
    expect(page.get_by_text("cannot be rendered")).to_be_visible()
    expect(page.locator(".text mark")).to_be_visible()


@pytest.fixture
def proxy_url(theses, tmp_path):
    """The URL of an nginx that uses the manual's configuration, with only its ports and certificate changed."""
    prefix, port = install_conda_package("nginx"), find_free_port()
    public_url = f"https://library.example.org:{port}/theses/"
    certificate = (
        "req -x509 -newkey rsa:2048 -nodes -subj /CN=library.example.org -keyout privkey.pem -out fullchain.pem"
    )
    subprocess.run([prefix / "bin/openssl", *certificate.split()], cwd=tmp_path, check=True, capture_output=True)
    configuration = re.search(r"```nginx\n(.*?)```", (PROJECT / "docs/serve.md").read_text(), re.DOTALL)[1]
    with start_web_server(theses, f"--public-url={public_url}") as address:
        configuration = configuration.replace("127.0.0.1:8000", address.split("/")[2]).replace(
            "/etc/ssl/library", str(tmp_path)
        )
        configuration = configuration.replace("listen 443", f"listen 127.0.0.1:{port}")
        temp_paths = "".join(
            f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        )
        global_directives = "daemon off; master_process off; user root; pid pid;"  # Only root can set `user`.
        (tmp_path / "nginx.conf").write_text(
            f"{global_directives} events {{}} http {{ access_log off; {temp_paths}\n{configuration} }}"
        )
        command = [prefix / "sbin/nginx", "-e", "stderr", "-p", tmp_path, "-c", "nginx.conf"]
        with run_server(command, tmp_path / "nginx.log", lambda: is_listening(port)):
            yield public_url


def test_the_documented_nginx_configuration_serves_under_a_path_prefix(open_page, proxy_url):
    page = open_page(proxy_url.removesuffix("/"), ignore_https_errors=True)
    page.get_by_role("searchbox").fill("dredging")
    press_and_navigate(page, "Enter")
    follow_link(page, "Harbour dredging")
    assert page.url.startswith(f"{proxy_url}documents/")
    assert_page_fits(page, "proxied")
    with page.expect_download() as download:
        page.get_by_role("link", name="PDF with highlights").click()
    with pikepdf.open(download.value.path()) as copy:
        assert len(copy.pages) == 5
