"""This machine's network addresses, found without contacting any host."""

import ipaddress
import re

lazy import ifaddr

WILDCARD_HOSTS = ("0.0.0.0", "::")
# Phones can't reach the interfaces of containers, virtual machines and tunnels.
_VIRTUAL_INTERFACE_PATTERN = re.compile(
    r"docker|br-|bridge|virbr|vmnet|vbox|virtual|tun|tap|wg\d|vpn", re.IGNORECASE
)


def parse_ip_address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    """Return `host` as an IP address, or None if it is a name."""
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def is_loopback_host(host: str) -> bool:
    """Return whether the name or address `host` always means this machine."""
    address = parse_ip_address(host)
    return address.is_loopback if address else host == "localhost"


def is_remote_address(host: str) -> bool:
    """Return whether `host` is an IP address other than loopback."""
    return parse_ip_address(host) is not None and not is_loopback_host(host)


def list_reachable_hosts(bound_host: str) -> list[str]:
    """Return the hosts at which others can reach a server that listens on `bound_host`, likeliest first."""
    if bound_host not in WILDCARD_HOSTS:
        return [] if is_loopback_host(bound_host) else [bound_host]
    sort_key_by_host = {}
    for adapter in ifaddr.get_adapters():
        is_virtual = bool(_VIRTUAL_INTERFACE_PATTERN.search(adapter.nice_name))
        for interface in adapter.ips:
            address = ipaddress.ip_address(interface.ip if isinstance(interface.ip, str) else interface.ip[0])
            is_served = address.version == 4 or (bound_host == "::" and not address.is_link_local)
            if is_served and not address.is_loopback:
                sort_key_by_host[str(address)] = (is_virtual, address.is_link_local, address.version)
    return sorted(sort_key_by_host, key=sort_key_by_host.__getitem__)


def format_server_url(host: str, port: int, *, uses_https: bool) -> str:
    """Return the URL of a server, without a trailing slash."""
    scheme = "https" if uses_https else "http"
    return f"{scheme}://[{host}]:{port}" if ":" in host else f"{scheme}://{host}:{port}"
