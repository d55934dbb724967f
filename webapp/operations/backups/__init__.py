"""A whole site in one tar file, whatever its database and storage. See docs/backups.md."""
