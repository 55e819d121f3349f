"""An OpenAI-compatible server as a judge."""

import http.client
import json
import math
import os
import time
import urllib.error
import urllib.request
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from itertools import islice
from typing import Any
from urllib.parse import urlsplit

from formal.runtime.errors import InputError
from formal.similarity.templates import Answers, in_chat

KEY_VARIABLE = "FORMAL_API_KEY"
PAUSES = (1.0, 4.0, 15.0, 45.0)  # seconds before each retry, when the server is busy
MAX_REPLY_BYTES = 2**22
TIMEOUT = 120
NEGLIGIBLE = 0.05  # an unlisted answer is given its upper bound only if that is at most this part of the other's


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect could take the key to a server that the user never named."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


class Endpoint:
    """A server's model. `url` is the base (`…/v1`, for chat) or the full address of `…/completions`.

    The key is read from the environment variable `key_variable` for each request, and is kept nowhere.
    """

    def __init__(self, url: str, model: str, *, key_variable: str = KEY_VARIABLE, top: int = 20, jobs: int = 4) -> None:
        try:
            parts = urlsplit(url)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable or not url.isascii() or " " in url or not url.isprintable():
            raise InputError("the endpoint is not an HTTP address", "Write it as https://HOST/v1.")
        if "@" in parts.netloc or parts.query or parts.fragment:
            raise InputError("the endpoint's address has a login or a query", f"Put the key in {KEY_VARIABLE} instead.")
        url = url.rstrip("/")
        self.url = url if url.endswith("/completions") else url + "/chat/completions"
        self.chat = self.url.endswith("/chat/completions")
        self.name, self.key_variable, self.top, self.jobs = model, key_variable, top, jobs
        local = parts.hostname in ("localhost", "127.0.0.1", "::1")
        if key_variable != KEY_VARIABLE and not self._key():
            # The name is not repeated, in case the key itself was given in its place.
            raise InputError("the variable named for the key is not set", "Give the name of an environment variable.")
        if self._key() and parts.scheme == "http" and not local:
            raise InputError("the key would cross the network unencrypted", "Use https, or unset the key.")
        self._opener = urllib.request.build_opener(_NoRedirects, urllib.request.ProxyHandler({} if local else None))

    @property
    def identity(self) -> str:
        return repr((self.url, self.name, self.top))

    def judge(self, prompts: Sequence[str], answers: Answers) -> Iterator[tuple[int, float, float]]:
        """For each prompt, its index and the log-probabilities of the two answers, or NaN if the server hid them.

        After a failure nothing more is asked, but the replies on their way are still delivered: they are paid for.
        """
        answers = in_chat(answers) if self.chat else answers
        waiting, failure = enumerate(prompts), None
        with ThreadPoolExecutor(self.jobs) as pool:
            running = {pool.submit(self._ask, prompt): index for index, prompt in islice(waiting, self.jobs)}
            while running:
                for reply in wait(running, return_when=FIRST_COMPLETED).done:
                    index = running.pop(reply)
                    failure = failure or reply.exception()
                    if not reply.exception():
                        yield index, *_scores(reply.result(), answers)
                    if not failure:
                        running |= {pool.submit(self._ask, prompt): index for index, prompt in islice(waiting, 1)}
        if failure:
            raise failure

    def _key(self) -> str:
        key = os.environ.get(self.key_variable, "").strip()
        if not (key.isascii() and key.isprintable()):
            raise InputError("the key has a line break or a character that HTTP cannot carry", "Set it again.")
        return key

    def _ask(self, prompt: str) -> list[tuple[str, float]]:
        """The likeliest first tokens of the reply, with their log-probabilities."""
        body: dict[str, Any] = {"model": self.name, "max_tokens": 1, "temperature": 1}  # others may rescale them
        if self.chat:
            body |= {"messages": [{"role": "user", "content": prompt}], "logprobs": True, "top_logprobs": self.top}
        else:
            body |= {"prompt": prompt, "logprobs": self.top}
        reply = self._post(json.dumps(body).encode())
        try:
            choice = json.loads(reply)["choices"][0]
            found = choice["logprobs"]
            if not found and choice.get("finish_reason") == "stop":
                return []  # the sampled token ended the text, and some servers then list nothing
            if "content" in found:
                top = found["content"][0]["top_logprobs"] if found["content"] else []
                return [(str(entry["token"]), float(entry["logprob"])) for entry in top]
            return [(token, float(value)) for token, value in found["top_logprobs"][0].items()]
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            remedy = "Choose a server and a model that support `logprobs`."
            raise InputError(f"the reply of {self.url} holds no log-probabilities", remedy) from None

    def _post(self, body: bytes) -> bytes:
        key = self._key()
        headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {key}"} if key else {})
        pauses = iter(PAUSES)
        while True:
            try:
                with self._opener.open(urllib.request.Request(self.url, body, headers), timeout=TIMEOUT) as reply:
                    return bytes(reply.read(MAX_REPLY_BYTES))
            except urllib.error.HTTPError as error:
                with error:
                    pause = next(pauses, None) if error.code == 429 or error.code >= 500 else None
                    if pause is None:
                        raise self._refusal(error, key) from None
                    asked = error.headers.get("Retry-After", "")
                time.sleep(min(float(asked), 120) if asked.isdecimal() else pause)
            except (OSError, http.client.HTTPException) as error:
                reason = getattr(error, "reason", type(error).__name__)
                remedy = "Check the address and the server, then run this again to resume."
                raise InputError(f"no reply from {self.url}: {reason}", remedy) from None

    def _refusal(self, error: urllib.error.HTTPError, key: str) -> InputError:
        cause = f"{self.url} answered with status {error.code}"
        if error.code in (401, 403):  # such replies often quote part of the key
            return InputError(cause, f"Set {self.key_variable} to a key that this server accepts.")
        if 300 <= error.code < 400:
            return InputError(cause, "Redirects are not followed: give the final address.")
        said = " ".join(error.read(MAX_REPLY_BYTES).decode(errors="replace").split())
        if key and any(key[start : start + 6] in said for start in range(max(1, len(key) - 5))):
            said = "(not shown, as it quotes the key)"
        said = "".join(filter(str.isprintable, said[:300]))
        return InputError(f"{cause}: {said}", "Check the address and the model's name, then run this again to resume.")


def _scores(top: list[tuple[str, float]], answers: Answers) -> tuple[float, float]:
    """An answer that is not listed is no likelier than the last one that is. A loose bound is no measurement."""
    first, second = (max((value for token, value in top if token in spellings), default=None) for spellings in answers)
    if first is not None and second is not None:
        return first, second
    seen, bound = second if first is None else first, min((value for _, value in top), default=0.0)
    if seen is None or bound - seen > math.log(NEGLIGIBLE):
        return math.nan, math.nan
    return (bound, seen) if first is None else (seen, bound)
