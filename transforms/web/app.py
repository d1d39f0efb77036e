"""The routes. Each HTML page has a route under /api that returns the same data as JSON."""

from collections.abc import Callable, Sequence

from flask import Flask, Response, g, jsonify, render_template, request, send_file
from jinja2 import StrictUndefined

from transforms.search.library import Library
from transforms.web import limits, template_filters, views
from transforms.web.files import FileService
from transforms.web.inventory import InventoryCache, Json
from transforms.web.middleware import install_middleware
from transforms.web.request_parameters import FILTERS

_DOCUMENT = "/documents/<doc_id>"


def create_app(library: Library, files: FileService, public_hosts: Sequence[str] = ()) -> Flask:
    app, get_inventory = Flask(__package__), InventoryCache(library).get_inventory
    app.url_map.merge_slashes = False  # Merging redirects, and the public URL scheme is known only to the proxy.
    app.json.sort_keys = False  # type: ignore[attr-defined]
    app.jinja_options = {"trim_blocks": True, "lstrip_blocks": True, "undefined": StrictUndefined}
    app.jinja_env.globals.update(helpers=template_filters, limits=limits, FILTERS=FILTERS)
    install_middleware(app, public_hosts)

    def add_routes(name: str, path: str, api_path: str, get_data: Callable[..., Json]) -> None:
        app.add_url_rule(path, name, lambda **variables: render_template(f"{name}.html", **get_data(**variables)))
        app.add_url_rule(f"/api{api_path}", f"api_{name}", lambda **variables: jsonify(get_data(**variables)))

    add_routes("search", "/", "/search", lambda: views.build_results(library, g.parameters))
    add_routes("document", _DOCUMENT, _DOCUMENT, lambda doc_id: views.build_document(library, doc_id, g.parameters))
    add_routes("gallery", "/images", "/images", lambda: views.build_gallery(library, get_inventory(), g.parameters))
    add_routes("report", "/report", "/report", lambda: get_inventory().get_report_page(g.parameters.offset))

    def send_png(render: Callable[[str, int, int], bytes], doc_id: str, number: int) -> Response:
        etag = library.refresh_index()
        views.require_record(library, doc_id, readable=True)
        if request.if_none_match.contains_weak(etag):
            response = Response(status=304)
        else:
            response = Response(
                render(doc_id, number, limits.IMAGE_SIDE_PIXELS[g.parameters.size]), mimetype="image/png"
            )
        response.set_etag(etag)
        return response

    @app.get(f"{_DOCUMENT}/pages/<int:number>.png")
    def get_page_png(doc_id: str, number: int) -> Response:
        return send_png(files.render_page, doc_id, number)

    @app.get(f"{_DOCUMENT}/images/<int:number>.png")
    def get_image_png(doc_id: str, number: int) -> Response:
        return send_png(files.render_image, doc_id, number)

    @app.get(f"{_DOCUMENT}/download")
    def download_pdf(doc_id: str) -> Response:
        copy, name = files.open_pdf(doc_id, g.parameters)
        return send_file(copy, "application/pdf", as_attachment=True, download_name=name, conditional=False)

    return app
