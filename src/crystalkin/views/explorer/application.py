"""Listen on loopback, and answer only the explorer's own pages."""

import logging
import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from flask import Flask, Response, abort, request, send_file
from waitress.server import create_server
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge

from crystalkin.crystal.errors import CrystalkinError, DatabaseError
from crystalkin.parallel.workers import Workers
from crystalkin.views.explorer import capacity
from crystalkin.views.explorer.browsing import browsing_pages
from crystalkin.views.explorer.querying import query_pages
from crystalkin.views.explorer.stored_pages import stored_pages
from crystalkin.views.explorer.type_pages import type_pages
from crystalkin.views.explorer.uploads import TOO_LARGE, upload_pages
from crystalkin.views.web.pages import STYLE_SHEET, render

if TYPE_CHECKING:
    from crystalkin.knowledge_base import KnowledgeBase

_LOOPBACK = re.compile(
    r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE
)  # A tunnel may change the port.
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def serve(kb: "KnowledgeBase", port: int, on_ready: Callable[[str], None]) -> None:
    """Run until interrupted. `on_ready` gets the address once it can be opened; port 0 takes any free one."""
    kb.search("")  # A database that cannot be read is an error now, and not on the first page.
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    # Cells and figures have a process of their own, and queries a connection, so that neither a slow upload
    # nor a slow query holds up browsing.
    with Workers(jobs=1) as workers, type(kb)(kb.location) as for_queries:
        try:
            server = create_server(
                application(kb, workers, for_queries),
                host="127.0.0.1",
                port=port,
                threads=8,
                max_request_body_size=8 * capacity.UPLOAD_BYTES,  # Up to here, the refusal is a page of ours.
            )
        except OSError as error:
            raise CrystalkinError(f"cannot listen on port {port}: {error.strerror}; try another") from None
        try:
            on_ready(f"http://127.0.0.1:{server.effective_port}/")
            server.run()
        finally:
            server.close()


def application(kb: "KnowledgeBase", workers: Workers, for_queries: "KnowledgeBase") -> Flask:
    app = Flask(__name__)
    app.add_url_rule("/static/page.css", "style_sheet", lambda: send_file(STYLE_SHEET))
    app.config["MAX_CONTENT_LENGTH"] = capacity.UPLOAD_BYTES + 2**16  # The rest of the form.
    app.before_request(_refuse_other_sites)
    app.after_request(_add_headers)
    app.register_error_handler(CrystalkinError, _error_page)
    app.register_error_handler(HTTPException, _error_page)
    for pages in (
        browsing_pages(kb),
        stored_pages(kb, workers),
        type_pages(kb, workers),
        upload_pages(kb, workers),
        query_pages(for_queries),
    ):
        app.register_blueprint(pages)
    return app


def _refuse_other_sites() -> None:
    """Any site that the user has open can send requests here, or point its own name at this address."""
    headers = request.headers
    host = headers.get("Host", "")
    if not _LOOPBACK.fullmatch(host):
        abort(403, "The explorer answers only as 127.0.0.1 or localhost.")
    followed_link = request.method == "GET" and headers.get("Sec-Fetch-Dest") == "document"
    own_page = headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin")
    if headers.get("Origin", f"http://{host}") != f"http://{host}" or not (own_page or followed_link):
        abort(403, "The explorer answers only its own pages.")


def _add_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response


def _error_page(error: Exception) -> tuple[bytes, int]:
    if isinstance(error, HTTPException):
        message = TOO_LARGE if isinstance(error, RequestEntityTooLarge) else error.description
        return render("error.html", message=message), error.code or 500
    return render("error.html", message=str(error)), 503 if isinstance(error, DatabaseError) else 400
