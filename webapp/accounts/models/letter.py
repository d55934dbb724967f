from django.db import models

from webapp.core.steps import Stepped


class OutgoingEmail(Stepped):
    """An email that waits to be sent, and is deleted once it has been."""

    task_name = "send_letter"

    address = models.EmailField()
    subject = models.CharField(max_length=200)
    encrypted_body = models.TextField()  # it may hold a link that resets a password
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        db_table = "accounts_letter"

    def __str__(self) -> str:
        return self.subject
