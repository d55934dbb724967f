# docker build -t scikit-learn-agent . && docker save scikit-learn-agent -o scikit-learn-agent.tar
ARG BASE_IMAGE=python:3.12-slim
FROM ${BASE_IMAGE}

# A run has no network, so everything is installed now.
COPY requirements.txt /home/agent/
RUN pip install --no-cache-dir --disable-pip-version-check -r /home/agent/requirements.txt

COPY start.sh /home/agent/
COPY solver/*.py /home/agent/solver/
