"""Where requests go and what they carry: the URL, the headers, the proxy, and which parts of those are secret."""

import base64
import ipaddress
import os
import re
import urllib.request
from dataclasses import dataclass, field
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

from runner.agents.http.wire import FORMATS
from runner.core.addresses import is_loopback
from runner.core.errors import InputError
from runner.core.privacy import names_a_secret
from runner.core.records import Api
from runner.spec.checks import address_problem, is_header_value
from runner.spec.model import EndpointSpec
from runner.version import __version__

DOCKER_HOST_NAME = "host.docker.internal"
# Anthropic and the clouds that resell it take a bearer token for another kind of credential.
_NO_BEARER = (".anthropic.com", ".amazonaws.com", ".api.aws", ".azure.com")
_PUBLIC_NAMES = frozenset(
    {"accept", "content-type", "user-agent", "anthropic-version", "anthropic-beta", "x-title", "api-version"}
)


@dataclass(frozen=True, slots=True)
class Target:
    """`shown` is the URL without credentials or query, for messages."""

    shown: str
    host: str
    url: str = field(repr=False)
    headers: dict[str, str] = field(repr=False)
    proxy: str | None = field(repr=False)
    secrets: tuple[str, ...] = field(repr=False)


def resolve_target(spec: EndpointSpec) -> Target:
    """`spec` has passed the checks of runner.spec, so only what comes from the environment is checked here."""
    url = urlsplit(spec.endpoint)
    key = _read_secret(spec.api_key_env, "api_key_env") if spec.api_key_env else None
    own = {name.lower(): value for name, value in spec.headers.items()}
    from_environment = {name.lower(): _read_secret(value, "headers_env") for name, value in spec.headers_env.items()}
    headers = {
        "accept": "text/event-stream, application/json" if spec.stream else "application/json",
        # A proxy that compresses a stream may hold it back.
        "accept-encoding": "identity" if spec.stream else "gzip",
        "content-type": "application/json",
        "user-agent": f"mbpp-runner/{__version__}",
        **({"anthropic-version": "2023-06-01"} if spec.api == "anthropic" else {}),
        **own,
        **from_environment,
    }
    if key and spec.api == "anthropic":
        headers.setdefault("x-api-key", key)
    elif key:
        headers.setdefault("authorization", f"Bearer {key}")
    if url.username or url.password:
        if "authorization" in headers:
            raise InputError(
                "The credentials in agent.endpoint need the Authorization header, and so does agent.api_key_env, "
                "agent.headers or agent.headers_env. Remove one of them."
            )
        headers["authorization"] = f"Basic {_basic(url)}"
    if key and spec.api == "anthropic" and not (url.hostname or "").rstrip(".").endswith(_NO_BEARER):
        # vLLM and SGLang do not read x-api-key.
        headers.setdefault("authorization", f"Bearer {key}")
    shown = f"{url.scheme}://{url.netloc.rpartition('@')[2]}{_full_path(url.path, spec.api)}"
    proxy = _proxy_for(url)
    private = [*from_environment.values(), *(value for name, value in own.items() if name not in _PUBLIC_NAMES)]
    secrets = [key or "", *_url_secrets(url), *_header_secrets(private), *_body_secrets(spec.extra_body)]
    secrets += _url_secrets(_checked_proxy(proxy)) if proxy else []
    full = f"{shown}?{url.query}" if url.query else shown
    return Target(shown, url.hostname or "", full, headers, proxy, tuple(filter(None, secrets)))


def same_address(first: str, second: str, api: Api) -> bool:
    """Whether requests go to one place, as they do with and without `/v1`."""

    def place(address: str) -> tuple[object, ...]:
        url = urlsplit(address)
        return url.scheme, url.hostname, url.port or (443 if url.scheme == "https" else 80), _full_path(url.path, api)

    try:
        return place(first) == place(second)
    except (ValueError, InputError):
        return False


def header_warnings(spec: EndpointSpec) -> list[str]:
    """The values may be secret, so they are not quoted."""
    return [
        f"The header {name} holds a variable in the form ${{NAME}}, which is sent as it is written. To send a "
        f"variable's value, move the header to agent.headers_env: {{{name}: NAME}}."
        for name, value in spec.headers.items()
        if re.search(r"\$\{[^}]+\}|(?<!\S)\$[A-Z_][A-Z0-9_]*$", value)
    ]


def _checked_proxy(address: str) -> SplitResult:
    if problem := address_problem(address):
        raise InputError(f"The proxy in the environment: {problem}")
    return urlsplit(address)


def _full_path(path: str, api: Api) -> str:
    suffix = FORMATS[api].path
    if not suffix:
        return path
    path = path.rstrip("/")
    named = next((name for name, wire in FORMATS.items() if wire.path and path.endswith(wire.path)), None)
    if named == api:
        return path
    if named:
        raise InputError(
            f"agent.endpoint ends in {FORMATS[named].path}, but agent.api is {api}. "
            f"Set api: {named}, or remove that ending."
        )
    # As in the vendors' SDKs: OpenAI's base URL includes the version, and Anthropic's does not.
    if not path or (api == "anthropic" and not path.endswith("/v1")):
        path += "/v1"
    return path + suffix


def _read_secret(variable: str, spec_key: str) -> str:
    key = os.environ.get(variable, "").strip()
    if not key:
        raise InputError(
            f"The environment variable {variable}, named by agent.{spec_key}, is "
            f"{'empty' if variable in os.environ else 'not set'}. Export the key in it (docker run: -e {variable}), "
            f"or remove it from {spec_key} if the server needs no key."
        )
    if not is_header_value(key):
        raise InputError(
            f"The key in {variable} holds a line break or another character that a header cannot carry. "
            "Set the variable to the key alone."
        )
    return key


def _proxy_for(url: SplitResult) -> str | None:
    host = url.hostname or ""
    if is_loopback(host) or host == DOCKER_HOST_NAME or urllib.request.proxy_bypass(url.netloc.rpartition("@")[2]):
        return None
    proxies = urllib.request.getproxies()
    if any(_is_exempt(host, entry.strip()) for entry in proxies.get("no", "").split(",")):
        return None
    proxy = proxies.get(url.scheme) or proxies.get("all")
    return proxy and (proxy if "://" in proxy else f"http://{proxy}")


def _is_exempt(host: str, entry: str) -> bool:
    """The entries of NO_PROXY that urllib misses: a range, or `*` in a list. A name is not resolved to match one."""
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(re.sub(r"[][]", "", entry), strict=False)
    except ValueError:
        return entry == "*"


def _basic(url: SplitResult) -> str:
    return base64.b64encode(f"{unquote(url.username or '')}:{unquote(url.password or '')}".encode()).decode()


def _url_secrets(url: SplitResult) -> list[str]:
    query = parse_qsl(url.query, keep_blank_values=True)
    values = [value or name for name, value in query if name.lower() not in _PUBLIC_NAMES]
    if url.username or url.password:
        values += [unquote(url.username or ""), unquote(url.password or ""), _basic(url)]
    return values


def _header_secrets(values: list[str]) -> list[str]:
    """Each value, and the token inside `Bearer TOKEN` or `session=TOKEN; more`."""
    return values + [token for value in values for token in re.findall(r"[ =]([^\s;,=]{6,})=*(?=[;,]|$)", value)]


def _body_secrets(value: object, name: str = "") -> list[str]:
    if isinstance(value, dict):
        return [secret for key, item in value.items() for secret in _body_secrets(item, str(key))]
    if isinstance(value, list):
        return [secret for item in value for secret in _body_secrets(item, name)]
    return [value] if isinstance(value, str) and names_a_secret(name) else []
