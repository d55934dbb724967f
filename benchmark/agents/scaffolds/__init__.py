"""The build context of the bundled scaffolds. Its Dockerfile has a target for each."""
