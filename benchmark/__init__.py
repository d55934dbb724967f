"""The benchmark as a library: catalog, medals, statistics, data and the sandbox."""
