"""The names that the worker and the sidecar agree on."""

HOME = "/agent-home"  # the volume that the agent sees as /home
CONTROL = "/control"
GATEWAY = "/gateway"
GIVEN = "/given"
SOCKET = "gateway.sock"
GATEWAY_PORT = 5000

# Files in the control folder, written by the worker:
SETTINGS = "settings.json"
INSTRUCTIONS = "instructions.txt"
TIKTOKEN_CACHE = ".tiktoken"  # a folder
DEADLINE = "deadline"  # seconds since the epoch
# and by the sidecar:
READY = "ready"
KEPT_INSTRUCTIONS = "kept-instructions"  # the image had its own
DISK_USED = "disk-used"  # bytes under /home
DISK_FULL = "disk-full"  # blank, or when it filled up and the bytes under /home then
GATEWAY_MISSED = "gateway-missed"  # a call had to wait long for the gateway
UNROUTED = "unrouted"  # how often the agent tried to leave directly
MEMORY_KILLS = "memory-kills"  # when the host killed for memory, in seconds since the epoch
SNAPSHOT = "snapshot-"  # then the seconds since the start, and .csv or .none
FROZEN_SUBMISSION = "submission.csv"
FROZEN = "frozen"  # written last: ok, missing, irregular or too-large
