"""A COD on loopback, behaving as its REST documentation and the clients that run against it show.

A search leaves flagged entries out unless it is asked for them, counts D as an element, and answers in CSV
after some comment lines. A zip of too many entries is answered with a page of HTML.
"""

import csv
import io
import re
import threading
import time
import zipfile
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

COLUMNS = """
    file a siga b sigb c sigc alpha sigalpha beta sigbeta gamma siggamma vol sigvol celltemp sigcelltemp
    diffrtemp sigdiffrtemp cellpressure sigcellpressure diffrpressure sigdiffrpressure thermalhist
    pressurehist compoundsource nel sg sgHall sgNumber commonname chemname mineral formula calcformula
    cellformula Z Zprime acce_code authors title journal year volume issue firstpage lastpage doi method
    radiation wavelength radType radSymbol Rall Robs Rref wRall wRobs wRref RFsqd RI gofall gofobs gofgt
    gofref duplicateof optimal status flags svnrevision date time onhold
""".split()  # noqa: SIM905
_PLACES = ["0 0 0", "0.5 0.5 0.5", "0.5 0.5 0", "0.5 0 0.5", "0 0.5 0.5"]
_TITLE = 'A "made-up" structure, for tests:\n# its title has two lines'


@dataclass(slots=True)
class CodEntry:
    """A cubic cell with one atom of each element of the formula."""

    formula: str
    edge: float = 4.0
    revision: int = 1
    mineral: str = ""
    method: str = ""
    duplicateof: str = ""
    status: str = ""
    coordinates: bool = True

    @property
    def symbols(self):
        return re.findall("[A-Z][a-z]?", self.formula)

    def row(self, code):
        known = {name: getattr(self, name) for name in ("mineral", "method", "duplicateof", "status")}
        known |= dict.fromkeys(("formula", "calcformula"), f"- {self.formula} -")
        known |= {"file": code, "a": self.edge, "title": _TITLE, "svnrevision": self.revision}
        known["flags"] = "has coordinates,has Fobs" if self.coordinates else ""
        return [known.get(name, "") for name in COLUMNS]

    def cif(self, code):
        items = {
            "_chemical_formula_sum": self.formula,
            "_chemical_name_mineral": self.mineral,
            "_symmetry_space_group_name_H-M": "P 1",
            "_cod_database_code": code,
            "_cod_struct_determination_method": self.method,
            "_cod_duplicate_entry": self.duplicateof,
            "_cod_error_flag": self.status,
        }
        lines = [f"#$Revision: {self.revision} $", f"data_{code}"]
        lines += [
            f"{tag} '{value}'" if " " in value else f"{tag} {value}" for tag, value in items.items() if value
        ]
        lines += [f"_cell_angle_{angle} 90" for angle in ("alpha", "beta", "gamma")]
        lines += [f"_cell_length_{axis} {self.edge}" for axis in "abc"]
        if self.coordinates:
            lines += ["loop_", "_atom_site_label", *(f"_atom_site_fract_{axis}" for axis in "xyz")]
            lines += [f"{symbol}1 {place}" for symbol, place in zip(self.symbols, _PLACES, strict=False)]
        return "\n".join([*lines, "_journal_year 2000", ""])


class CodServer(ThreadingHTTPServer):
    def __init__(self, entries):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.entries = entries
        self.source = f"cod:http://127.0.0.1:{self.server_port}/cod"
        self.zip_limit = 300
        self.interfere = lambda query: None
        """May give a status, headers and a body to send instead of the answer."""
        self.requests = []
        self.times = []
        self.sent = []
        """The number of each CIF that was sent."""

    def formats(self):
        return [query.get("format", "cif") for query in self.requests]

    def forget_requests(self):
        for log in (self.requests, self.times, self.sent):
            log.clear()

    def answer(self, path, query):
        if path != "/cod/result":
            code = path.removeprefix("/cod/").removesuffix(".cif")
            if code not in self.entries:
                return 404, {}, b"<html>Not found</html>"
            self.sent.append(code)
            return 200, {}, self.entries[code].cif(code).encode()
        found = self._search(query)
        if query["format"] == "count":
            return 200, {}, f"{len(found)}\n".encode()
        if query["format"] == "csv":
            return 200, {}, self.table(found)
        if len(found) > self.zip_limit:
            return 200, {}, b"<html>Too many entries for an archive</html>"
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
            for code in found:
                archive.writestr(f"COD-selection/{code}.cif", self.entries[code].cif(code))
        self.sent += found
        return 200, {}, packed.getvalue()

    def table(self, codes):
        text = io.StringIO()
        text.write(f"# Search results from a COD on loopback\n#\n{','.join(COLUMNS)}\n")
        writer = csv.writer(text, quoting=csv.QUOTE_ALL, lineterminator="\n")
        writer.writerows(self.entries[code].row(code) for code in codes)
        return text.getvalue().encode()

    def _search(self, query):
        codes = self.entries if query.get("id", "%") == "%" else query["id"].split(",")
        elements = {query[f"el{n}"] for n in range(1, 9) if f"el{n}" in query}
        sizes = range(int(query.get("strictmin", 0)), int(query.get("strictmax", 200)) + 1)
        return [
            code
            for code in codes
            if (entry := self.entries.get(code))
            and (not elements or (elements <= set(entry.symbols) and len(entry.symbols) in sizes))
            and ("include_duplicates" in query or not entry.duplicateof)
            and ("include_errors" in query or entry.status not in ("errors", "retracted"))
            and ("include_theoretical" in query or entry.method != "theoretical")
        ]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        form = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        query = dict(parse_qsl(url.query) + parse_qsl(form))
        self.server.requests.append(query)
        self.server.times.append(time.monotonic())
        status, headers, body = self.server.interfere(query) or self.server.answer(url.path, query)
        with suppress(ConnectionError):  # The client may have been killed.
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, *_):
        pass


@contextmanager
def running_cod(entries):
    """`entries` is by COD number, and may be changed while the server runs."""
    with CodServer(entries) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def write_mirror(folder, entries):
    """As rsync leaves it: `1/00/00/1000041.cif`."""
    for code, entry in entries.items():
        path = folder / code[0] / code[1:3] / code[3:5] / f"{code}.cif"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(entry.cif(code))
    return folder
