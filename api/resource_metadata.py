"""Tells OAuth clients, such as those of MCP, which provider issues tokens for this server (RFC 9728)."""

from fastapi import APIRouter, Request, Response

from functionz.api.forwarding import public_url
from functionz.api.responses import answer
from functionz.errors import NotFound
from functionz.library import runtime_of

_WELL_KNOWN = "/.well-known/oauth-protected-resource"
_MCP = "/mcp"

router = APIRouter(include_in_schema=False)


@router.get(_WELL_KNOWN + "{path:path}")
async def resource_metadata(request: Request, path: str) -> Response:
    """Describe the MCP endpoint, or the whole server. There is no such document without single sign-on."""
    settings = runtime_of(request.app.state.library).settings
    # The standard puts the document at the host's root, with the resource's whole path after it.
    prefix = request.scope.get("root_path", "")
    resources = {prefix: "", prefix + _MCP: _MCP, "": "", _MCP: _MCP}
    if settings.oidc_issuer is None or path not in resources:
        raise NotFound("No OAuth provider issues tokens for that resource.")
    return answer(
        {
            "resource": public_url(request) + resources[path],
            "resource_name": "functionz",
            "authorization_servers": [settings.oidc_issuer],
            "scopes_supported": settings.oidc_scopes.split(),
            "bearer_methods_supported": ["header"],
        }
    )


def challenge(request: Request, path: str) -> str:
    """Return the WWW-Authenticate header that points a refused client to the metadata of the path it asked for."""
    resource = _MCP if path.rstrip("/") == _MCP else ""
    header = f'Bearer resource_metadata="{public_url(request)}{_WELL_KNOWN}{resource}"'
    if "authorization" in request.headers:
        header += ', error="invalid_token"'
    return header
