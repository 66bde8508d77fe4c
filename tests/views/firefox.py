"""Just enough of WebDriver BiDi to walk pages in Firefox, which speaks it with no driver in between.

Playwright needs a Firefox of its own, and this works with the one that a distribution ships.
"""

import json
import re
import subprocess
import time
from contextlib import contextmanager
from itertools import count

from websockets.sync.client import connect

_SECONDS = 120
_CENTRED = "{block: 'center', inline: 'center'}"


@contextmanager
def running_firefox(program, profile):
    command = [program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
    with (profile / "log.txt").open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as process:
        try:
            found = until(lambda: re.search(r"ws://127\.0\.0\.1:\d+", (profile / "log.txt").read_text()))
            with connect(f"{found[0]}/session", proxy=None, max_size=None, open_timeout=_SECONDS) as socket:
                yield Firefox(socket)
        finally:
            process.terminate()


def until(condition):
    deadline = time.monotonic() + _SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.05)
    return value


class Firefox:
    def __init__(self, socket):
        self._socket, self._numbers = socket, count(1)
        self._loads = 0
        self.errors = []
        self.send("session.new", capabilities={})
        self.tab = self.send("browsingContext.create", type="tab")["context"]
        self.send("session.subscribe", events=["log.entryAdded", "browsingContext.load"], contexts=[self.tab])

    def send(self, method, **parameters):
        number = next(self._numbers)
        self._socket.send(json.dumps({"id": number, "method": method, "params": parameters}))
        while (message := self._receive()).get("id") != number:
            pass
        assert message["type"] == "success", message
        return message["result"]

    def _receive(self):
        message = json.loads(self._socket.recv(_SECONDS))
        self._loads += message.get("method") == "browsingContext.load"
        if message.get("method") == "log.entryAdded" and message["params"]["level"] == "error":
            self.errors.append(message["params"]["text"])
        return message

    @contextmanager
    def navigation(self):
        before = self._loads
        yield
        while self._loads == before:
            self._receive()

    def resize(self, width):
        self.send("browsingContext.setViewport", context=self.tab, viewport={"width": width, "height": 800})

    def goto(self, url):
        with self.navigation():
            self.send("browsingContext.navigate", context=self.tab, url=url)

    def evaluate(self, expression):
        found = self.send(
            "script.evaluate", expression=expression, target={"context": self.tab}, awaitPromise=True
        )
        assert found["type"] == "success", found
        return found["result"].get("value")

    def text(self, selector):
        return self.evaluate(f"document.querySelector({json.dumps(selector)}).textContent")

    def _element(self, selector):
        self.evaluate(f"document.querySelector({json.dumps(selector)}).scrollIntoView({_CENTRED})")
        locator = {"type": "css", "value": selector}
        node = self.send("browsingContext.locateNodes", context=self.tab, locator=locator)["nodes"][0]
        return {"sharedId": node["sharedId"]}

    def click(self, selector):
        """With the pointer, at the middle of the element."""
        origin = {"type": "element", "element": self._element(selector)}
        presses = [{"type": name, "button": 0} for name in ("pointerDown", "pointerUp")]
        actions = [{"type": "pointerMove", "x": 0, "y": 0, "origin": origin}, *presses]
        self.send(
            "input.performActions",
            context=self.tab,
            actions=[{"type": "pointer", "id": "mouse", "actions": actions}],
        )

    def follow(self, selector):
        with self.navigation():
            self.click(selector)

    def upload(self, selector, path):
        with self.navigation():
            self.send("input.setFiles", context=self.tab, element=self._element(selector), files=[str(path)])
