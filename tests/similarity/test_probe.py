"""The probe, through a mock of an OpenAI-compatible server on loopback."""

import json
import math
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from click.testing import CliRunner

from formal import InputError
from formal.cli import main
from formal.similarity import Endpoint, endpoint, probe, rank
from formal.similarity.probing import normalised

THETA = {"=robin": 1.0, "hen, {B}": 0.0, "emu": -1.0}
KEY = "sk-test-0123456789"


class Judge(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        prompt = body.get("prompt") or body["messages"][0]["content"]
        self.server.seen.append((prompt, self.headers["Authorization"]))
        status, reply = self.server.script.pop(len(self.server.seen), (200, None))
        left, right = re.findall("|".join(map(re.escape, THETA)), prompt)
        p = 1 / (1 + math.exp(THETA[right] - THETA[left] - 1.5))
        top = {" A": math.log(p / 4), "B": math.log((1 - p) / 4), " yes": -2, " no": -4, "A": -9}
        chat = {"content": [{"top_logprobs": [{"token": token, "logprob": value} for token, value in top.items()]}]}
        reply = reply or {"choices": [{"logprobs": chat if "messages" in body else {"top_logprobs": [top]}}]}
        self.send_response(status)
        self.send_header("Location", self.server.url + "/moved")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FORMAL_API_KEY", KEY)
    monkeypatch.setattr(endpoint, "PAUSES", (0, 0))
    with ThreadingHTTPServer(("127.0.0.1", 0), Judge) as server:
        server.seen, server.script, server.url = [], {}, f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def run(server, *options, path=""):
    arguments = ["probe", "bird", *THETA, "-m", "mock", "-o", "out.csv", "--endpoint", server.url + path, *options]
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert all(KEY[-6:] not in text for text in [result.output, *(file.read_text() for file in Path().iterdir())])
    return result


@pytest.mark.parametrize("path", ["", "/completions"])
def test_both_orders_recover_a_biased_judge(server, path):
    document = json.loads(run(server, "--json", path=path).stdout)
    assert {item["name"]: item["log_strength"] for item in document["items"]} == pytest.approx(THETA, abs=1e-8)
    assert document["position"]["effect"] == pytest.approx(1.5)
    assert document["answer_mass"] == pytest.approx(0.25)
    assert (len(document["templates"]), document["prompts"]) == (8, 60)
    assert {key for _, key in server.seen} == {f"Bearer {KEY}"}
    assert len(rank("out.csv", lock=0.88).lock.locks) == 3
    assert not rank("out.csv", lock=0.89).lock.locks


def test_every_result_shows_its_checks(server):
    shown = run(server, "--one-order", "--no-yes-no").stdout
    assert len(server.seen) == 24
    assert all(text in shown for text in ("The left item (A) gets", "ignores the items", "by template", "both orders"))


@pytest.mark.parametrize("jobs", ["1", "4"])
def test_a_broken_run_resumes_and_asks_nothing_twice(server, jobs):
    server.script = {20: (400, {"error": "out of credit"})}
    assert "out of credit" in run(server, "--jobs", jobs).stderr
    assert not Path("out.csv").exists()
    with Path("out.csv.journal").open("a") as journal:
        journal.write("cut short -1.5 -0.")
    assert run(server).exit_code == 0
    assert len(server.seen) == 61
    assert "60 from the journal" in run(server).stderr
    run(server, "-m", "another")
    assert len(server.seen) == 121


def test_a_busy_server_is_asked_again(server):
    server.script = {1: (429, None), 2: (503, None)}
    assert run(server, "--jobs", "1").exit_code == 0


@pytest.mark.parametrize(
    ("status", "reply", "message"),
    [
        (401, {"error": f"bad key {KEY}"}, "Set FORMAL_API_KEY"),
        (400, {"error": f"bad key …{KEY[-8:]}"}, "quotes the key"),
        (302, None, "not followed"),
        (200, {"choices": [{"logprobs": None}]}, "no log-probabilities"),
    ],
)
def test_a_refusal_stops_the_run_and_hides_the_key(server, status, reply, message):
    server.script = {1: (status, reply)}
    result = run(server, "--jobs", "1")
    assert (result.exit_code, len(server.seen)) == (2, 1)
    assert message in result.stderr


def test_a_hidden_answer_is_not_invented(server):
    tops = [{"A": -0.01, "The": -9}, {"A": -1, "The": -1.2}, {"The": -0.1}]
    server.script = {k: (200, {"choices": [{"logprobs": {"top_logprobs": [top]}}]}) for k, top in enumerate(tops, 1)}
    result = probe("bird", list(THETA), Endpoint(server.url, "mock", jobs=1))
    assert [answer.probability for answer in result.answers[:3]] == [pytest.approx(1, abs=1e-3), None, None]
    assert "2 questions have no answer" in rank(result.comparisons()).notes[-1]


def test_own_templates(server):
    Path("t.txt").write_bytes("\ufeff# mine\r\nBetter {cat}?\r\n\r\n{i} or {j}?\\nLetter:\r\n".encode())
    run(server, "--templates", "t.txt", "--no-yes-no")
    assert {"Better bird?\nA: hen, {B}\nB: emu\nAnswer:", "emu or =robin?\nLetter:"} < {text for text, _ in server.seen}
    Path("t.txt").write_text("Fine?\nIs {A} good?\n")
    assert "t.txt:2: the template" in run(server, "--templates", "t.txt").stderr


def test_bad_requests_ask_nothing(server, monkeypatch):
    Path("items.txt").write_text("owl\n\nOwl\n")
    assert "items.txt:3: `owl` and `Owl`" in run(server, "--items", "items.txt").stderr
    assert "`emu` is listed twice" in run(server, "emu").stderr
    assert "over 1,000,000" in run(server, *map(str, range(400))).stderr
    assert "cannot write" in run(server, "-o", "nowhere/out.csv").stderr
    assert "not set" in run(server, "--key-variable", KEY).stderr
    assert "login or a query" in run(server, path=f"?key={KEY}").stderr
    Path("items.csv").write_text("name,share\nowl,1\nTotal,1\n")
    assert "items.csv:3: `Total`" in run(server, "--items", "items.csv").stderr
    with pytest.raises(InputError, match="unencrypted"):
        Endpoint(server.url.replace("127.0.0.1", "127.1"), "mock")  # the mock, in a spelling not taken as local
    monkeypatch.setenv("FORMAL_API_KEY", f"a\n{KEY}")
    assert "line break" in run(server).stderr
    with pytest.raises(InputError, match="not an HTTP address"):
        Endpoint("v1", "mock")
    assert not server.seen


def test_the_shift_survives_tiny_probabilities():
    assert normalised(-2000, -2000 - math.log(3))[0] == pytest.approx(0.75)
