"""What every executor shares: the agent contract, jobs, the gateway and the sidecar.

docs/security.md describes the design.
"""
