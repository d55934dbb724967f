from django.core.files.uploadedfile import SimpleUploadedFile

from tests.webapp.conftest import client_for


def entrant(username="entrant"):
    """One who has quotas."""
    client = client_for(username)
    client.user.has_quotas = True
    client.user.save()
    return client


def submit(client, *, key=None, value=1, **fields):
    file = SimpleUploadedFile("s.csv", f"id,y\na,{value}\nb,{value}\n".encode())
    sent = {"name": "mine", "competition": "apples", "file": file, **fields}
    headers = {} if key is None else {"Idempotency-Key": key}
    return client.post("/api/v1/submissions/", sent, headers=headers)
