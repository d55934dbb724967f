# docker build -t minimal-agent . && docker save minimal-agent -o minimal-agent.tar
ARG BASE_IMAGE=busybox
FROM ${BASE_IMAGE}

# A run has no network, so install whatever your agent needs here.

# The sandbox starts this file, as a user who is not root.
COPY start.sh /home/agent/start.sh
