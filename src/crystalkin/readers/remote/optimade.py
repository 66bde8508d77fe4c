"""The structures of an OPTIMADE provider, following version 1 of the specification."""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import IO, Any
from urllib.parse import parse_qsl, quote, urlencode

from crystalkin.crystal.elements import SYMBOLS
from crystalkin.crystal.errors import SourceError
from crystalkin.readers import dictionaries
from crystalkin.readers.coverage import searches, with_deuterium
from crystalkin.readers.records import ReadOptions, Record
from crystalkin.readers.remote.client import Client, Refusal
from crystalkin.readers.tables import json_files

_FIELDS = (*dictionaries.OPTIMADE_FIELDS, "chemical_formula_reduced", "chemical_formula_descriptive")
"""A server need not send positions unless they are asked for."""
_PAGE = "100"
_SYSTEMS_PER_FILTER = 10
"""That keeps an address under 2,000 characters."""
_MOST_ELEMENTS = 6
"""A system with more has too many smaller ones to list, so its filter excludes all other elements."""


def records(client: Client, systems: Collection[str] | None) -> Iterator[Record]:
    query = dict(parse_qsl(client.base.query))
    extra = filter(None, query.get("response_fields", "").split(","))
    query["response_fields"] = ",".join(dict.fromkeys((*_FIELDS, *extra)))
    seen: set[str] = set()
    for condition in _filters(query.pop("filter", ""), systems):
        for page in _pages(client, {**query, "filter": condition} if condition else query):
            for resource in page["data"]:
                found = json_files.entry({**resource, "type": "structures"}, ReadOptions())
                identity = str(resource["id"])
                if found and identity not in seen:  # Pages shift when entries are added meanwhile.
                    seen.add(identity)
                    host = client.base.netloc
                    yield replace(found, id=identity, source=host, place=f"{host}, entry {identity}")


def _filters(own: str, systems: Collection[str] | None) -> Iterator[str]:
    """HAS ONLY would be shorter, but a server need not support it."""
    if systems is None:
        yield own
        return
    small = [system for system in systems if len(with_deuterium(system)) <= _MOST_ELEMENTS]
    exact = [
        f"(elements HAS ALL {_quoted(symbols)} AND nelements={len(symbols)})" for symbols in searches(small)
    ]
    conditions = [
        " OR ".join(exact[start : start + _SYSTEMS_PER_FILTER])
        for start in range(0, len(exact), _SYSTEMS_PER_FILTER)
    ]
    for system in sorted(set(systems) - set(small)):
        others = (symbol for symbol in SYMBOLS[:103] if symbol not in system.split("-"))
        conditions.append(f"NOT elements HAS ANY {_quoted(others)}")
    for condition in conditions:
        yield f"({own}) AND ({condition})" if own else condition


def _quoted(symbols: Iterable[str]) -> str:
    return ",".join(map(json.dumps, symbols))


def _address(client: Client, query: dict[str, str]) -> str:
    path = client.base.path.rstrip("/")
    if not path.endswith("/structures"):
        path += "/structures" if re.search(r"/v\d+(\.\d+)*$", path) else "/v1/structures"
    return client.base._replace(
        path=quote(path, "/%"), query=urlencode(query, quote_via=quote), fragment=""
    ).geturl()


def _pages(client: Client, query: dict[str, str]) -> Iterator[dict[str, Any]]:
    url = _address(client, {"page_limit": _PAGE, **query})
    try:
        page = _page(client, url)
    except Refusal as refusal:
        if refusal.status != 403 or "page_limit" in query:  # 403 is the answer to too large a page.
            raise
        url = _address(client, query)
        page = _page(client, url)
    if _has_spans(page["meta"]) and "site_coordinate_span" not in query["response_fields"]:
        fields = ",".join((query["response_fields"], *dictionaries.OPTIMADE_SPAN_FIELDS))
        yield from _pages(client, query | {"response_fields": fields})
        return
    visited: list[str] = []
    contents: set[int] = set()
    received = 0
    while True:
        visited.append(url)
        content = hash(tuple(str(resource["id"]) for resource in page["data"]))
        if content in contents:
            client.cache.forget(visited)
            raise SourceError(
                f"{client.base.netloc} sends the same page again, so its list cannot be read to the end"
            )
        contents.add(content)
        yield page
        received += len(page["data"])
        meta, link = page["meta"], page["links"].get("next")
        link = link.get("href") if isinstance(link, dict) else link
        if meta.get("more_data_available") is False or not (link or meta.get("more_data_available")):
            return
        if not link or not isinstance(link, str):
            if _is_whole(meta, received, len(visited)):
                return
            client.cache.forget(visited)
            raise SourceError(f"{client.base.netloc} has more structures but gives no link to them")
        if isinstance(delay := meta.get("request_delay"), int | float) and delay > 0:
            client.wait_before_next(delay)
        url = client.follow(url, link)
        try:
            page = _page(client, url)
        except Refusal:
            client.cache.forget(visited)  # The cursor may have expired, so the next run must start afresh.
            raise


def _has_spans(meta: dict[str, Any]) -> bool:
    """From version 1.3 the sites may be only an asymmetric unit. An older server may refuse these fields."""
    version = re.match(r"v?1\.(\d{1,3})", str(meta.get("api_version")))
    return bool(version and int(version[1]) >= 3)


def _is_whole(meta: dict[str, Any], received: int, pages: int) -> bool:
    """Whether a list has ended, although its last page says `more_data_available`.

    OQMD says that of every page that has one before it. Its `data_returned` counts the page alone and its
    `data_available` the matches, where the specification has the matches and the whole database.
    """
    total = meta.get("data_returned")
    if isinstance(total, int) and total < received:
        total = meta.get("data_available")
    return received >= total if isinstance(total, int) else pages > 1


def _page(client: Client, url: str) -> dict[str, Any]:
    return json.loads(client.listing(url, _checked))


def _checked(answer: IO[bytes]) -> bytes:
    try:
        page = json.load(answer)
        meta, links = dict(page.get("meta") or {}), dict(page.get("links") or {})
        if isinstance(page["data"], list) and all(
            r["id"] is not None and isinstance(r["attributes"], dict) for r in page["data"]
        ):
            return json.dumps({"data": page["data"], "meta": meta, "links": links}).encode()
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        pass
    raise ValueError("the answer is not an OPTIMADE list of structures; give the provider's base URL")
