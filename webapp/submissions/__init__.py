"""What people do with entries: uploading, launching, grading, the lifecycle, pages and API."""
