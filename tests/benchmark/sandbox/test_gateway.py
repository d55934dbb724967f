import contextlib
import http.client
import json
import socket

import pytest
from urllib3 import encode_multipart_formdata

from benchmark.sandbox.workspace import Workspace

NAME = "medalboard-test-1"


@pytest.fixture
def post(gateway, task):
    Workspace(gateway.root, NAME).create(task["grader"], task["answers"])

    def post(body, headers=None, *, path="/validate", caller=NAME):
        with contextlib.closing(http.client.HTTPConnection("localhost")) as connection:
            connection.sock = socket.socket(socket.AF_UNIX)
            with contextlib.chdir(gateway.root / "gateway"):
                connection.sock.connect("gateway.sock")
            connection.sock.sendall(f"{caller}\n".encode())
            connection.request("POST", path, body, headers or {})
            response = connection.getresponse()
            return response.status, json.load(response)

    return post


def form(**fields):
    body, content_type = encode_multipart_formdata(fields)
    return body, {"Content-Type": content_type}


def test_a_perfect_file_and_a_hopeless_one_get_the_same_reply(post):
    perfect = post(*form(note="x", file=("a.csv", "id,colour\n1,secret-teal\n2,red\n")))
    hopeless = post(*form(file=("a.csv", "id,colour\n1,blue\n2,blue\n")))
    assert perfect == hopeless == (200, {"result": "Submission is valid."})


def test_an_invalid_file_is_told_why(post):
    status, reply = post(b"id,color\n1,red\n2,red\n")
    assert status == 200
    assert reply["result"].startswith("Submission invalid!")
    assert "colour" in reply["result"]


@pytest.mark.parametrize(
    ("request_", "status"),
    [
        (form(other="x"), 400),
        ((b"junk", {"Content-Type": "multipart/form-data; boundary=x"}), 400),
        ((b"junk", {"Content-Type": "multipart/form-data"}), 400),
        ((b"", {"Content-Length": str(10**12)}), 413),
        ((b"", {"Content-Length": "-1"}), 411),
    ],
)
def test_a_bad_request_is_refused(post, request_, status):
    assert post(*request_)[0] == status


def test_there_is_no_other_route(post):
    assert post(b"", path="/grade")[0] == 404


@pytest.mark.parametrize("caller", ["medalboard-unknown", "../medalboard-test-1"])
def test_an_unknown_caller_is_dropped(post, caller):
    with pytest.raises(ConnectionError):
        post(b"id,colour\n", caller=caller)


def test_our_fault_says_nothing_of_the_answers(post, task):
    task["answers"].write_text("id,colour\n1,secret-teal\n1,secret-teal\n")
    status, reply = post(b"id,colour\n1,red\n2,red\n")
    assert status == 500
    assert "our fault" in reply["error"]
    assert "teal" not in reply["error"]
