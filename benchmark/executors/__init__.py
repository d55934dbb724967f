"""The ways to run a sandbox. `base` has the interface, and each subpackage is one executor.

A new executor implements `base.Executor`, and passes the conformance suite,
`tests/benchmark/sandbox/test_conformance.py`.
"""
