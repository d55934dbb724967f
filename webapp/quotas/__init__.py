"""What a user may spend: hours, uploads and storage."""
