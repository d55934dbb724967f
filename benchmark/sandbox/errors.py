"""What can go wrong, by whose fault it is."""


class BadImage(Exception):
    """The owner's fault: the image cannot be loaded or started. The message says how to mend it."""


class SandboxFault(Exception):
    """Our fault: the attempt is void and must not count against the agent."""


class EngineUnavailable(Exception):
    """No Docker engine answers. Nothing is lost by waiting for one."""
