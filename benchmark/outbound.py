"""Connections through the host's HTTPS_PROXY where it has one."""

from typing import Any, NamedTuple
from urllib.parse import unquote

import urllib3
from requests.utils import get_environ_proxies


class HostProxy(NamedTuple):
    url: urllib3.util.Url

    @property
    def login(self) -> dict[str, str]:
        auth = self.url.auth
        return urllib3.make_headers(proxy_basic_auth=unquote(auth) if auth else None)


def find_proxy(url: str) -> HostProxy | None:
    is_secure = url.lower().startswith("https:")
    if proxy := get_environ_proxies(url).get("https", "") if is_secure else "":
        return HostProxy(urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}"))
    return None


class Connections:
    """A pool that honours HTTPS_PROXY and NO_PROXY, which urllib3 by itself does not.

    Plain HTTP always goes direct. It is for a lab's own servers, and a proxy would see the key.
    """

    def __init__(self, **options: Any) -> None:
        self._options = options
        self._pools: dict[HostProxy | None, urllib3.PoolManager] = {
            None: urllib3.PoolManager(**options)
        }

    def post(self, url: str, body: bytes, headers: dict[str, str]) -> urllib3.BaseHTTPResponse:
        """Return the response before its body is read. A redirect is not followed."""
        proxy = find_proxy(url)
        if proxy and proxy not in self._pools:
            self._pools[proxy] = self._through(proxy)
        return self._pools[proxy].urlopen(
            "POST", url, body=body, headers=headers, redirect=False, preload_content=False
        )

    def _through(self, proxy: HostProxy) -> urllib3.ProxyManager:
        return urllib3.ProxyManager(proxy.url.url, proxy_headers=proxy.login, **self._options)

    def close(self) -> None:
        for pool in list(self._pools.values()):
            pool.clear()
