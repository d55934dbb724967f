# docker build -t minimal-agent . && docker save minimal-agent -o minimal-agent.tar
ARG BASE_IMAGE=busybox
FROM ${BASE_IMAGE}

# A run reaches at most a mirror of Python packages and models, so install the rest here.

# The sandbox starts this file, as a user who is not root.
COPY start.sh /home/agent/start.sh
