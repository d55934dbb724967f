"""Sandboxes as pairs of containers in the Docker engine that DOCKER_HOST names."""
