"""The pages that are served without Streamlit, and their assets."""

from functools import cache
from importlib.resources import files
from typing import Any

from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route
lazy import jinja2

from earmark.reporting.mark import MARK_FILE_NAME, read_mark_svg

_MEDIA_TYPE_BY_EXTENSION = frozendict(css="text/css", js="text/javascript", svg="image/svg+xml")
_PAGE_HEADERS = frozendict(
    {
        "Cache-Control": "no-store",
        "Content-Security-Policy": "default-src 'self'; media-src 'self' blob:; frame-ancestors 'none'",
    }
)


@cache
def _get_environment() -> jinja2.Environment:
    return jinja2.Environment(loader=jinja2.PackageLoader("earmark.server"), autoescape=True)


def create_page_response(template_name: str, status_code: int = 200, **values: Any) -> Response:
    """Return `templates/<template_name>.html`, rendered with `values`."""
    content = _get_environment().get_template(f"{template_name}.html").render(values)
    return HTMLResponse(content, status_code, dict(_PAGE_HEADERS))


@cache
def _load_assets() -> dict[str, bytes]:
    assets = {path.name: path.read_bytes() for path in (files("earmark.server") / "assets").iterdir()}
    return assets | {MARK_FILE_NAME: read_mark_svg().encode()}


async def _serve_asset(request: Request) -> Response:
    name = request.path_params["name"]
    media_type = _MEDIA_TYPE_BY_EXTENSION.get(name.rpartition(".")[2])
    if name not in _load_assets() or media_type is None:
        return PlainTextResponse("There is no such file.", 404)
    return Response(_load_assets()[name], media_type=media_type, headers={"Cache-Control": "no-cache"})


def create_asset_route() -> Route:
    """Return the route for the files in assets/, which hold no data."""
    return Route("/assets/{name}", _serve_asset)
