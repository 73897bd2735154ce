"""A JupyterLab, and a headless Chromium that is driven through its DevTools protocol."""
import base64
import contextlib
import json
import os
import secrets
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import websocket

PATIENCE = 120  # seconds


def wait_for(what, probe):
    """Return the first true result of probe."""
    deadline = time.monotonic() + PATIENCE
    while not (result := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited in vain for {what}")
        time.sleep(0.1)
    return result


@contextlib.contextmanager
def running(command, log, **options):
    with open(log, "w") as out, subprocess.Popen(command, stdout=out, stderr=out, **options) as process:
        try:
            yield
        except BaseException:
            print(Path(log).read_text()[-3000:], file=sys.stderr)
            raise
        finally:
            process.terminate()


class Page:
    def __init__(self, socket):
        self.socket, self.calls = socket, 0

    def call(self, method, **params):
        self.calls += 1
        self.socket.send(json.dumps({"id": self.calls, "method": method, "params": params}))
        while (reply := json.loads(self.socket.recv())).get("id") != self.calls:
            pass
        if "error" in reply or "exceptionDetails" in reply["result"]:
            raise RuntimeError(reply)
        return reply["result"]

    def js(self, expression):
        return self.call("Runtime.evaluate", expression=expression, returnByValue=True)["result"].get("value")

    def screenshot(self, path):
        Path(path).write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))


@contextlib.contextmanager
def open_lab(notebook, scratch, width, height):
    """Yield a Page that shows a notebook in JupyterLab."""
    token, runtime, profile = secrets.token_hex(), scratch / "runtime", scratch / "profile"
    folders = {f"JUPYTER{name}_DIR": str(scratch / name) for name in ("_CONFIG", "LAB_SETTINGS", "LAB_WORKSPACES")}
    lab = [
        sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0",
        "--expose-app-in-browser", f"--ServerApp.root_dir={notebook.parent}", "--LabApp.news_url=",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate", "--LabApp.extension_manager=readonly",
    ]
    chromium = [
        "chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
        "--disable-background-networking", "--disable-component-update", "--disable-dev-shm-usage",
        "--remote-debugging-port=0", f"--user-data-dir={profile}",
        *(["--no-sandbox"] if os.geteuid() == 0 else []), "about:blank",
    ]
    settings = scratch / "LAB_SETTINGS" / "@jupyterlab" / "apputils-extension"
    settings.mkdir(parents=True)
    (settings / "notification.jupyterlab-settings").write_text('{"fetchNews": "false"}')
    environment = os.environ | folders | {"JUPYTER_RUNTIME_DIR": str(runtime), "JUPYTER_TOKEN": token}

    def content(folder, pattern):
        return wait_for(pattern, lambda: "".join(file.read_text() for file in folder.glob(pattern)))

    def tabs(port):
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://127.0.0.1:{port}/json") as reply:
            return [tab for tab in json.load(reply) if tab["type"] == "page"]

    with running(lab, scratch / "lab.log", env=environment), running(chromium, scratch / "chromium.log"):
        server = json.loads(content(runtime, "jpserver-*.json"))
        port = content(profile, "DevToolsActivePort").split()[0]
        address = wait_for("a tab", lambda: tabs(port))[0]["webSocketDebuggerUrl"]
        socket = websocket.create_connection(address, timeout=PATIENCE, suppress_origin=True, http_no_proxy=["127.0.0.1"])
        with contextlib.closing(socket):
            page = Page(socket)
            page.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)
            page.call("Emulation.setFocusEmulationEnabled", enabled=True)  # or JupyterLab has no current widget
            page.call("Page.navigate", url=f"{server['url']}lab/tree/{notebook.name}?token={token}")
            yield page
