"""Agent images: checking an uploaded archive, and fetching one from a registry."""
