"""The one service that agents can reach. It never computes a score."""

from benchmark.sandbox.gateway.hosts import host_pattern
from benchmark.sandbox.gateway.server import Gateway

__all__ = ["Gateway", "host_pattern"]
