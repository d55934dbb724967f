"""Agents that ship with Medalboard. Each folder is a Docker build context."""
