"""The endpoint that streams built downloads from disk."""

from functools import partial
from urllib.parse import quote, urlencode

from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import Route

from earmark.data.cache.downloads import find_download
from earmark.server.config import ServerConfig
from earmark.server.corpora import find_corpus


def format_download_url(corpus_name: str, token: str, file_name: str) -> str:
    """Return the URL at which a browser saves the download `token` as `file_name`."""
    return f"/download/{quote(corpus_name, safe='')}/{token}?{urlencode({'name': file_name})}"


def create_download_route(config: ServerConfig) -> Route:
    """Return the route that serves the URLs of `format_download_url`."""
    return Route("/download/{corpus}/{token}", partial(_serve_download, config))


def _serve_download(config: ServerConfig, request: Request) -> Response:
    corpus = find_corpus(config, request.path_params["corpus"])
    path = find_download(corpus, request.path_params["token"]) if corpus else None
    if path is None:
        return PlainTextResponse("This download is no longer there. Make it again.", 404)
    return FileResponse(
        path,
        filename=request.query_params.get("name") or "download",
        media_type="application/octet-stream",
        headers={"Cache-Control": "no-store"},
    )
