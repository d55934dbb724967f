"""A read-only mirror of Python packages and Hugging Face models, with a cache on the host."""
