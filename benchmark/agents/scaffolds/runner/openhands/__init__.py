"""Runs an OpenHands conversation under the agent contract."""
