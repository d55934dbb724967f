"""No form makes two things from one intention."""

import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from tests.archives import image_archive, zip_of
from webapp.accounts.models import ApiToken
from webapp.entries.models import Agent, Archive, Entry, Run
from webapp.entries.tracks import get_or_create_local_track
from webapp.quotas.models import FormatCheck, Grant

CSV = b"id,y\na,1\nb,1\n"
FORMS = {
    "/agents/{agent}/": (
        Entry,
        {"name": "e", "competitions": "apples", "seeds": 1, "track": "local"},
    ),
    "/account/": (ApiToken, {"name": "laptop"}),
    "/submit/": (Run, {"name": "e", "competition": "apples", "file": CSV}),
    "/check/": (FormatCheck, {"competition": "apples", "file": CSV}),
    "/agents/new/": (Agent, {"name": "a", "image": image_archive()}),
    "/archives/new/": (Archive, {"name": "a", "file": zip_of({"a": "b"})}),
    "/staff/grants/": (Grant, {"do": "grant", "kind": "user", "name": "owner", "cpu_hours": 5}),
}


def drawn(client, url):
    return re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', client.get(url).text)[1]


def send(client, url, token, fields):
    sent = {
        name: SimpleUploadedFile("file", value) if isinstance(value, bytes) else value
        for name, value in fields.items()
    }
    return client.post(url, sent | {"csrfmiddlewaretoken": token}, follow=True)


@pytest.mark.usefixtures("apples")
@pytest.mark.parametrize("path", FORMS)
def test_a_form_that_is_sent_again_makes_nothing_and_a_new_one_does(operator, agent, path):
    get_or_create_local_track()
    url, (model, fields) = path.format(agent=agent.pk), FORMS[path]
    before, token = model.objects.count(), drawn(operator, url)
    first, again = (send(operator, url, token, fields) for _ in range(2))
    assert model.objects.count() == before + 1
    assert "sent already" in again.text
    assert again.request["PATH_INFO"] == first.request["PATH_INFO"]
    send(operator, url, drawn(operator, url), fields)
    assert model.objects.count() == before + 2


@pytest.mark.usefixtures("apples")
def test_going_back_to_send_another_file_of_that_name_and_size_is_a_new_intention(owner):
    token, (_, fields) = drawn(owner, "/submit/"), FORMS["/submit/"]
    for content in (CSV, CSV.replace(b"1", b"2")):
        send(owner, "/submit/", token, fields | {"file": content})
    assert Run.objects.count() == 2
