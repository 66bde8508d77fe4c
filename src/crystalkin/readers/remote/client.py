"""Patient HTTP requests, one at a time, that stay on one host."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.client import HTTPException, IncompleteRead, InvalidURL
from ssl import SSLCertVerificationError
from tempfile import SpooledTemporaryFile
from typing import IO, Any, NamedTuple
from urllib.error import HTTPError
from urllib.parse import quote, urlencode, urljoin, urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

from tenacity import RetryCallState, retry, retry_if_exception_type, stop_after_attempt, wait_exponential

from crystalkin import __version__
from crystalkin.crystal.errors import SourceError
from crystalkin.readers import limits
from crystalkin.readers.records import one_line
from crystalkin.readers.remote.cache import Cache

ATTEMPTS = 6
LONGEST_WAIT = 120.0
CACHE_DAYS = 7
_PASSING = (408, 429, 500, 502, 503, 504, 520, 521, 522, 523, 524)
_PORTS = {"http": 80, "https": 443}
_UNFINISHED, _FINISHED = "unfinished", "finished"
"""Whether the fetch that a cached list belongs to has come to its end."""


class Allowance(NamedTuple):
    """What one answer may take."""

    size: int
    """Bytes."""
    silence: float
    """Seconds that the server may send nothing."""
    deadline: float
    """Seconds for the whole answer, against a server that drips."""


ORDINARY = Allowance(limits.STRUCTURE_BYTES, 60, 300)
BULK = Allowance(limits.COPIED_BYTES, 600, 4 * 3600)


class Refusal(SourceError):
    """The server understood, and said no. Asking again would not help."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


class Unavailable(SourceError):
    """A failure that may pass. Callers see it only when every attempt has ended so."""

    def __init__(self, host: str, cause: str, status: int = 0, retry_after: float = 0) -> None:
        super().__init__(one_line(f"{host} failed {ATTEMPTS} times ({cause}); run again to resume"))
        self.status = status
        self.retry_after = retry_after


def _wait(state: RetryCallState) -> float:
    """1, 2, 4... seconds, or longer if the server asks."""
    asked = getattr(state.outcome and state.outcome.exception(), "retry_after", 0)
    return min(max(wait_exponential()(state), asked), LONGEST_WAIT)


class Client(HTTPRedirectHandler):
    """Lists are kept on disk, so a fetch that was cut short resumes where it stopped.

    With `refresh`, only those of such a fetch are reused, and the rest are asked for again.
    """

    def __init__(self, address: str, refresh: bool = False) -> None:
        try:
            self.base = urlsplit(address.strip())
            valid = self.base.scheme in _PORTS and self.base.hostname and self.base.port != 0
        except ValueError:
            valid = False
        if not valid or "@" in self.base.netloc:
            raise SourceError(
                "a remote source needs an http:// or https:// address, without a user or password"
            )
        self.cache = Cache()
        self.pause = 0.0
        """Seconds from the end of one answer to the next request."""
        self.on_data: Callable[[bytes], None] = lambda chunk: None
        self._refresh = refresh
        self._lists: list[str] = []
        self._opener = build_opener(self)
        self._not_before = 0.0

    def listing(
        self, url: str, keep: Callable[[IO[bytes]], bytes], allowance: Allowance | None = None
    ) -> bytes:
        """What `keep` makes of an answer. It raises ValueError for one such as a maintenance page."""
        self._lists.append(url)
        kept = self.cache.get(url, _UNFINISHED if self._refresh else None, CACHE_DAYS * 86_400)
        if kept is None:
            with self.download(url, allowance) as answer:
                try:
                    kept = keep(answer)
                except ValueError as failure:
                    raise SourceError(one_line(f"{url}: {failure}")) from None
            self.cache.put([(url, _UNFINISHED, kept)])
        return kept

    def finish(self) -> None:
        self.cache.set_version(self._lists, _FINISHED)

    @contextmanager
    def download(
        self, url: str, allowance: Allowance | None = None, form: dict[str, str] | None = None
    ) -> Iterator[IO[bytes]]:
        """The whole answer as a file. A `form` is sent by POST."""
        data = None if form is None else urlencode(form).encode()
        time.sleep(max(self._not_before - time.monotonic(), 0))
        with SpooledTemporaryFile(2**24) as file:
            try:
                self._attempt(url, data, allowance or ORDINARY, file)
            finally:
                self.wait_before_next(self.pause)
            file.seek(0)
            yield file

    def wait_before_next(self, seconds: float) -> None:
        self._not_before = time.monotonic() + min(seconds, LONGEST_WAIT)

    def follow(self, origin: str, link: str) -> str:
        """Where a link or redirect leads. A server may not send us to another host, port or scheme."""
        try:
            here, there = urlsplit(origin), urlsplit(urljoin(origin, link))
            usual_ports = all(url.port in (None, _PORTS.get(url.scheme)) for url in (here, there))
            same = there.hostname == here.hostname and (usual_ports or there.port == here.port)
        except ValueError:
            same = False
        if not same or there.scheme not in _PORTS or "@" in there.netloc:
            raise SourceError(
                one_line(
                    f"{self.base.netloc} points elsewhere, to {link}; if you trust that, name it instead"
                )
            )
        if here.scheme == "https":  # Servers behind a proxy often believe that they speak plain HTTP.
            there = there._replace(scheme="https", netloc=here.netloc)
        return quote(there._replace(fragment="").geturl(), safe="%/:?=&[]@!$'()*+,;", errors="replace")

    def redirect_request(
        self, req: Request, fp: Any, code: int, msg: str, headers: Any, newurl: str
    ) -> Request:
        """A form is sent again to the new address, unless that is where its result lies (303)."""
        return Request(self.follow(req.full_url, newurl), None if code == 303 else req.data, req.headers)

    @retry(
        retry=retry_if_exception_type(Unavailable),
        stop=stop_after_attempt(ATTEMPTS),
        wait=_wait,
        sleep=lambda seconds: time.sleep(seconds),
        reraise=True,
    )
    def _attempt(self, url: str, data: bytes | None, allowance: Allowance, file: IO[bytes]) -> None:
        """Sorts each failure into those that may pass and those that will not."""
        host = self.base.netloc
        try:
            self._receive(Request(url, data, {"User-Agent": f"crystalkin/{__version__}"}), allowance, file)
        except HTTPError as failure:
            cause, asked = f"HTTP {failure.code}{_detail(failure)}", failure.headers.get("Retry-After", "")
            if failure.code in _PASSING:
                raise Unavailable(
                    host, cause, failure.code, float(asked) if asked.isdecimal() else 0
                ) from None
            raise Refusal(one_line(f"{host} answered {cause}, for {url}"), failure.code) from None
        except (InvalidURL, UnicodeError) as failure:
            raise SourceError(one_line(f"{url} is not a valid address ({failure})")) from None
        except (OSError, HTTPException) as failure:
            reason = getattr(failure, "reason", failure)
            if isinstance(reason, SSLCertVerificationError):
                raise SourceError(f"{host} has a certificate that cannot be trusted") from None
            raise Unavailable(host, str(reason) or type(reason).__name__) from None

    def _receive(self, request: Request, allowance: Allowance, file: IO[bytes]) -> None:
        deadline = time.monotonic() + allowance.deadline
        file.seek(0)
        file.truncate()
        with self._opener.open(request, timeout=allowance.silence) as answer:
            while chunk := answer.read1(2**16):
                file.write(chunk)
                self.on_data(chunk)
                if file.tell() > allowance.size:
                    over = f"the answer is over the limit of {allowance.size >> 20} MiB"
                    raise Refusal(one_line(f"{over}: {request.full_url}"))
                if time.monotonic() > deadline:
                    raise TimeoutError("timed out")
            if answer.length:
                raise IncompleteRead(b"", answer.length)


def _detail(failure: HTTPError) -> str:
    """OPTIMADE servers say what was wrong with a filter."""
    try:
        with failure:
            return f" ({' '.join(json.loads(failure.read(2**16))['errors'][0]['detail'].split())[:300]})"
    except (OSError, HTTPException, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return ""
