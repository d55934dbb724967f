"""A small competition, and an operator who takes it through the staff pages."""

import csv
import io
import random

from django.core.files.uploadedfile import SimpleUploadedFile

from webapp.vetting.approval import CHECKLIST
from webapp.vetting.models import Draft

FACTS = {
    "competition_id": "orchards",
    "title": "Orchard Yields",
    "category": "Tabular",
    "complexity": "low",
    "licence": "CC BY 4.0",
}
RECIPE = "table: train.csv\nid: id\ntargets: [crop]\n"
# Under MAE, gold is 0.5, silver 1, bronze 2 and the median 2.55.
SCORES = [rank / 10 for rank in range(1, 51)]


def orchards(*, leaky=False):
    draw, text = random.Random(0), io.StringIO()
    rows = csv.writer(text)
    rows.writerow(["id", "rain", "sun", *["weighed"] * leaky, "crop"])
    for number in draw.sample(range(10**6), 600):
        rain, sun = round(draw.gauss(0, 1), 3), round(draw.gauss(0, 1), 3)
        crop = round(50 + 5 * rain + 5 * sun + draw.gauss(0, 5), 3)
        rows.writerow([f"t{number}", rain, sun, *[crop * 1000] * leaky, crop])
    return text.getvalue()


def file_of(name, content):
    return SimpleUploadedFile(name, content.encode() if isinstance(content, str) else content)


def leaderboard(scores):
    return file_of("private.csv", "score\n" + "\n".join(map(str, scores)))


class Flow:
    """Each action gives the page that the browser would end on."""

    def __init__(self, client, work, pk=None, **facts):
        self.client, self.work = client, work
        if pk is None:
            pk = client.post("/staff/drafts/new/", FACTS | facts).url.split("/")[3]
        self.pk = int(pk)

    @classmethod
    def based_on(cls, version, client, work):
        url = client.post(f"/staff/versions/{version.pk}/draft/").url
        flow = cls(client, work, pk=url.split("/")[3])
        flow.send("facts", **FACTS, changes="Something is corrected.")
        return flow

    @property
    def draft(self):
        return Draft.objects.get(pk=self.pk)

    def page(self, section):
        return self.client.get(f"/staff/drafts/{self.pk}/{section}/").text

    def send(self, section, *, by=None, wait=True, **values):
        client = by or self.client
        response = client.post(f"/staff/drafts/{self.pk}/{section}/", values)
        if response.status_code != 302:
            assert response.status_code == 200
            return response.text
        if wait:
            self.work()
        return client.get(response.url).text

    def upload(self, content, name="train.csv", **options):
        return self.send("data", do="upload", uploads=file_of(name, content), **options)

    def prepare(self, recipe=RECIPE):
        return self.send("recipe", do="text", recipe=recipe)

    def set_field(self, scores=SCORES):
        return self.send("field", do="upload", file=leaderboard(scores), kind="humans")

    def fill(self, *, leaky=False, recipe=RECIPE):
        self.upload(orchards(leaky=leaky))
        self.prepare(recipe)
        self.send("grader", metric="mae")
        self.set_field()
        self.send("description", description="Predict each orchard's crop.")
        return self

    def to_review(self):
        self.send("checks", do="run")
        return self.send("review", do="submit")

    def approve(self, by, **changes):
        values = {"round": self.draft.round, "confirmed": list(CHECKLIST)} | changes
        return self.send("review", by=by, do="approve", **values)

    def override(self, check, reason, **changes):
        values = {"checked_at": self.draft.checked_at.isoformat()} | changes
        return self.send("checks", do="override", check=check, reason=reason, **values)

    def publish(self, second):
        self.to_review()
        self.approve(self.client)
        self.approve(second)
        assert self.draft.state == "approved", self.draft.findings
        return self.draft.version
