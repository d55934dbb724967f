from django.db import models


class SiteMark(models.Model):
    """One row, which the site leaves at each start for a worker to compare itself with."""

    home_key = models.CharField(max_length=200)  # SITE_KEY, which tells one home from another
    key_proof = models.TextField()  # something encrypted, which only the site's key opens

    def __str__(self) -> str:
        return f"Mark of the home {self.home_key}"
