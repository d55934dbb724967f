"""What can go wrong, by whose fault it is."""

from enum import StrEnum


class Fault(StrEnum):
    """The faults of ours that void an attempt."""

    ERROR = "error"  # any other; it may pass, so the step is tried again first
    SANDBOX_STOPPED = "sandbox-stopped"
    DISK_FULL = "disk-full"
    GATEWAY_DOWN = "gateway-down"
    GPU_LOST = "gpu-lost"
    HOST_GONE = "host-gone"
    ANSWERS_CHANGED = "answers-changed"


class BadImage(Exception):
    """The owner's fault: the image cannot be loaded or started. The message says how to mend it."""


class SandboxFault(Exception):
    """Our fault: the attempt is void and must not count against the agent."""

    def __init__(self, message: str, fault: Fault = Fault.ERROR) -> None:
        super().__init__(message)
        self.fault = fault


class ExecutorUnavailable(Exception):
    """The executor's engine or scheduler does not answer. Nothing is lost by waiting for it."""


class JobQueued(Exception):
    """A scheduler has the job, and has not started it yet. The message gives its reason."""
