# SPDX-License-Identifier: GPL-2.0
"""Headless Chromium, driven by WebDriver: clicks and keys are a user's, not a script's."""
import base64
import http.client
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

ESCAPE, BACKSPACE = "\ue00c", "\ue003"
OPTIONS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
           "--disable-background-networking", "--disable-component-update",
           "--disable-dev-shm-usage", "--host-resolver-rules=MAP * ~NOTFOUND",
           "--window-size=1200,700", *["--no-sandbox"] * (os.geteuid() == 0)]


class Browser:
    def __enter__(self):
        self.driver = subprocess.Popen(["chromedriver", "--port=0"], stdout=subprocess.PIPE,
                                       text=True)
        try:
            self.port = next(int(found[1]) for line in self.driver.stdout
                             if (found := re.search(r"successfully on port (\d+)", line)))
            self.session = "/session"
            self.session += "/" + self.call("", capabilities={"alwaysMatch": {
                "goog:chromeOptions": {"binary": shutil.which("chromium"), "args": OPTIONS},
                "goog:loggingPrefs": {"browser": "ALL", "performance": "ALL"}}})["sessionId"]
        except BaseException:
            self.driver.terminate()
            raise
        return self

    def __exit__(self, *_):
        try:
            self.call("", method="DELETE")
        finally:
            self.driver.terminate()
            self.driver.wait()

    def call(self, path, method="POST", **body):
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        connection.request(method, self.session + path,
                           json.dumps(body) if method == "POST" else None)
        response = connection.getresponse()
        value = json.load(response)["value"]
        connection.close()
        assert response.status == 200, value["message"]
        return value

    def open(self, path):
        """Return the addresses that were asked for."""
        self.call("/se/log", type="performance")
        self.call("/url", url=Path(path).resolve().as_uri())
        events = [json.loads(entry["message"])["message"]
                  for entry in self.call("/se/log", type="performance")]
        return [event["params"]["request"]["url"] for event in events
                if event["method"] == "Network.requestWillBeSent"]

    def console(self):
        return [entry["message"] for entry in self.call("/se/log", type="browser")]

    def evaluate(self, expression, *arguments):
        """Its value, once the page has been painted"""
        return self.call("/execute/async", args=arguments, script=f"""
            const done = arguments[arguments.length - 1];
            requestAnimationFrame(() => setTimeout(() => done({expression})));""")

    def find(self, selector, text=None):
        element = self.evaluate("""[...document.querySelectorAll(arguments[0])].find(element =>
            arguments[1] === null || element.textContent == arguments[1])""", selector, text)
        assert element, f"the page has no {selector} with {text}"
        return element

    def click(self, selector, text=None):
        self.call(f"/element/{[*self.find(selector, text).values()][0]}/click")

    def type(self, selector, keys):
        self.call(f"/element/{[*self.find(selector).values()][0]}/value", text=keys)

    def text(self, selector):
        """As it is shown, so nothing if it is hidden"""
        return self.call(f"/element/{[*self.find(selector).values()][0]}/text", method="GET")

    def screenshot(self, path):
        Path(path).write_bytes(base64.b64decode(self.call("/screenshot", method="GET")))
