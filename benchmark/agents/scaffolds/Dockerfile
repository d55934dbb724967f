# docker build -t aide --target aide .    # or openhands, or cli
# Another base must be Debian or Ubuntu, with Python 3.12.
ARG BASE_IMAGE=python:3.12-slim-bookworm
ARG NODE_IMAGE=node:22-bookworm-slim

# What the model's code runs on. An agent of your own can start from it too.
FROM ${BASE_IMAGE} AS base
RUN apt-get update \
    && apt-get install --yes --no-install-recommends curl g++ git libgomp1 procps ripgrep tini tmux unzip \
    && rm -rf /var/lib/apt/lists/*
# ML_PACKAGES="pandas lightgbm" installs only those.
ARG ML_PACKAGES="--requirement /opt/requirements/ml.txt"
COPY requirements/ml.* /opt/requirements/
RUN python3 -m pip install --no-cache-dir --constraint /opt/requirements/ml.txt ${ML_PACKAGES}
ENV HF_HUB_DISABLE_TELEMETRY=1 NO_ALBUMENTATIONS_UPDATE=1 PYTHONUNBUFFERED=1

# A scaffold has an environment to itself, so that its pins do not hold back those packages, and
# nothing that the model installs can break it.
FROM base AS scaffold
RUN python3 -m venv /opt/scaffold

FROM scaffold AS aide
COPY requirements/aide.txt /opt/requirements/
RUN /opt/scaffold/bin/pip install --no-cache-dir --no-deps \
    aideml==0.2.2 --requirement /opt/requirements/aide.txt
ENV SCAFFOLD=aide
COPY start.sh /home/agent/
COPY runner /home/agent/runner

FROM scaffold AS openhands
COPY requirements/openhands.txt /opt/requirements/
RUN /opt/scaffold/bin/pip install --no-cache-dir --no-deps \
    --requirement /opt/requirements/openhands.txt
ENV SCAFFOLD=openhands
COPY start.sh submit /home/agent/
COPY runner /home/agent/runner

FROM ${NODE_IMAGE} AS node
WORKDIR /opt/cli
COPY requirements/package*.json ./
# Only Claude Code needs its install script, which links its binary into place.
RUN npm ci --ignore-scripts --no-audit && node node_modules/@anthropic-ai/claude-code/install.cjs

# Codex, Claude Code and Gemini CLI.
FROM scaffold AS cli
COPY --from=node /usr/local/bin/node /usr/local/bin/
COPY --from=node /opt/cli /opt/cli
ENV SCAFFOLD=cli
COPY start.sh submit /home/agent/
COPY runner /home/agent/runner
