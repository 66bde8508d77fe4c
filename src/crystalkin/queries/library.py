"""The named queries in `library/`, and users' own.

A file's first comment line says what it gives. A comment line such as `// $limit = 20: ...` gives a
parameter its default, in JSON, and `// No rows: ...` says what an empty answer means.
"""

import json
import re
from collections.abc import Mapping
from functools import cache, partial
from numbers import Integral, Real
from pathlib import Path
from typing import Any, NamedTuple

from crystalkin.crystal.errors import QueryError
from crystalkin.queries.named_parameters import stored_form
from crystalkin.schema.rows import Records
from crystalkin.store.guard import parameter_names, read_query
from crystalkin.store.protocol import Store

_DEFAULT = re.compile(r"^// \$(\w+) = (.+?): ", re.MULTILINE)
_NO_ROWS = re.compile(r"^// No rows: (.+)", re.MULTILINE)


class NamedQuery(NamedTuple):
    text: str
    description: str
    defaults: dict[str, Any]
    no_rows: str | None

    @property
    def parameters(self) -> list[str]:
        return sorted(parameter_names(self.text))


@cache
def library() -> dict[str, NamedQuery]:
    queries = {}
    for path in sorted((Path(__file__).parent / "library").glob("*.cypher")):
        text = path.read_text(encoding="utf-8")
        defaults = {name: json.loads(value) for name, value in _DEFAULT.findall(text)}
        description = text.partition("\n")[0].removeprefix("// ")
        queries[path.stem] = NamedQuery(text, description, defaults, next(iter(_NO_ROWS.findall(text)), None))
    return queries


def named_queries() -> dict[str, str]:
    """What each query of the library gives."""
    return {name: query.description for name, query in library().items()}


def run_query(
    store: Store, query: str, parameters: Mapping[str, Any], seconds: float, max_rows: int | None
) -> Records:
    if not 0 < seconds < 1e9:
        raise QueryError(f"the time limit must be a positive number of seconds, not {seconds}")
    reason = None
    if re.fullmatch(r"[\w.-]+", query.strip()):
        query, parameters, reason = _named(store, query.strip(), parameters)
    query = read_query(query)
    wanted = parameter_names(query)
    if absent := sorted(wanted - parameters.keys()):
        raise QueryError(f"the query needs a value for ${', $'.join(absent)}")
    if unused := sorted(parameters.keys() - wanted):
        raise QueryError(f"the query has no parameter ${', $'.join(unused)}")
    records = Records(store.ask(query, parameters, seconds, max_rows))
    records.reason = None if records else reason
    return records


def _named(store: Store, name: str, parameters: Mapping[str, Any]) -> tuple[str, dict[str, Any], str | None]:
    """The query's text, its parameters as the database writes them, and what no rows would mean."""
    query = library().get(name.removesuffix(".cypher").replace("-", "_"))
    if query is None:
        raise QueryError(f"there is no query named {name!r}; the library has {', '.join(library())}")
    values, reason = query.defaults | dict(parameters), query.no_rows
    for key, value in parameters.items():
        if isinstance(query.defaults.get(key, ""), str):  # An id is text, also when it looks like a number.
            values[key], fault = store.read(partial(stored_form, name=key, text=str(value)))
            reason = fault or reason
        else:
            values[key] = _number(key, value, type(query.defaults[key]))
    return query.text, values, reason


def _number(name: str, value: Any, kind: type) -> Any:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral if kind is int else Real)
        or not 0 <= float(value) < 1e15
    ):
        raise QueryError(f"${name} must be a {'whole ' * (kind is int)}number from 0 up, not {value!r}")
    return kind(value)
