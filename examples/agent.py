"""An agent that books a table, and only for a request that still stands. It needs no packages.

AGENT_TOKEN=... python3 examples/agent.py
"""

import hmac
import json
import os
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

BEARER = f"Bearer {os.environ['AGENT_TOKEN']}"
LULLBOT = os.environ.get("LULLBOT_URL", "http://127.0.0.1:8790")
DAYS = re.compile(r"\b(?:mon|tues|wednes|thurs|fri|satur|sun)day\b", re.IGNORECASE)


def commit(turn: str) -> bool:
    """Waits for the lull. False means that the person has written again, and a new call will come."""
    request = Request(f"{LULLBOT}/api/turns/{turn}/commit", method="POST", headers={"Authorization": BEARER})
    try:
        with urlopen(request, timeout=60):
            return True
    except HTTPError as refusal:
        if refusal.code == 409:
            return False
        raise


class Handler(BaseHTTPRequestHandler):
    def answer(self, call: dict[str, Any]) -> str:
        days = DAYS.findall(call["chatInput"])
        if not days:
            return f"Hello, {call['person']['name']}. Which day shall I book?"
        day = days[-1].title()
        print(f"asking to book {day}", flush=True)
        if not commit(call["turn"]):
            return "Not booked."  # Nobody sees this: the call has been dropped.
        print(f"booked {day} for {call['person']['id']}", flush=True)  # The real booking goes here.
        return f"Booked {day}."

    def forget(self, person: str, sessions: list[str]) -> None:
        """This agent keeps nothing, so it has nothing to erase."""

    def do_POST(self) -> None:
        if call := self.read():
            self.write({"output": self.answer(call)})

    def do_DELETE(self) -> None:
        if call := self.read():
            self.forget(call["forget"]["person"], call["forget"]["sessions"])
            self.write({})

    def read(self) -> Any:
        if not hmac.compare_digest(self.headers.get("Authorization", "").encode(), BEARER.encode()):
            return self.send_error(401)
        return json.loads(self.rfile.read(int(self.headers["Content-Length"])))

    def write(self, answer: dict[str, str]) -> None:
        body = json.dumps(answer).encode()
        try:
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)
        except ConnectionError:
            pass  # lullbot hangs up on a call that has been overtaken.


def serve(handler: type[Handler]) -> None:
    server = ThreadingHTTPServer(("127.0.0.1", int(os.environ.get("PORT", "8791"))), handler)
    print(f"listening on port {server.server_port}", flush=True)
    server.serve_forever()


if __name__ == "__main__":
    serve(Handler)
