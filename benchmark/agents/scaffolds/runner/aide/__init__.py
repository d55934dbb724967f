"""Runs AIDE's tree search under the agent contract."""
