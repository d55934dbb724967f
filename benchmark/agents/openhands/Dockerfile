# docker build -t openhands-agent . && docker save openhands-agent -o openhands-agent.tar
# Another base must be Debian or Ubuntu, with Python 3.12.
ARG BASE_IMAGE=python:3.12-slim-bookworm
FROM ${BASE_IMAGE}

RUN apt-get update \
    && apt-get install --yes --no-install-recommends curl g++ libgomp1 procps tini tmux unzip \
    && rm -rf /var/lib/apt/lists/*

# For the code that the model writes. ML_PACKAGES="pandas lightgbm" installs only those.
ARG ML_PACKAGES="--requirement /opt/requirements/ml.txt"
COPY requirements/ml.* /opt/requirements/
RUN python3 -m pip install --no-cache-dir --constraint /opt/requirements/ml.txt ${ML_PACKAGES}

# OpenHands has an environment to itself, so that nothing the model installs can break it.
COPY requirements/scaffold.txt /opt/requirements/
RUN python3 -m venv /opt/scaffold \
    && /opt/scaffold/bin/pip install --no-cache-dir --no-deps \
        --requirement /opt/requirements/scaffold.txt

ENV HF_HUB_DISABLE_TELEMETRY=1 NO_ALBUMENTATIONS_UPDATE=1 PYTHONUNBUFFERED=1
COPY start.sh submit /home/agent/
COPY runner/*.py /home/agent/runner/
