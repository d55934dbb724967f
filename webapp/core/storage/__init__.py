"""Stored files, which are in the home or in a bucket, and the scratch folder."""
