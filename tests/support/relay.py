"""An HTTP proxy before a test's own server, which breaks whichever request the test likes."""

import contextlib
import http.server
import socket
import threading
import urllib.parse


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def forward(self, share=1.0):
        """Sends that share of the body, hangs up, and gives all that the server says before it does too."""
        headers = "".join(f"{name}: {value}\r\n" for name, value in self.headers.items())
        head = f"POST {self.path} HTTP/1.0\r\n{headers}\r\n".encode()
        with socket.create_connection(("127.0.0.1", self.server.target.port)) as upstream:
            upstream.sendall(head + self.body[: int(len(self.body) * share)])
            upstream.shutdown(socket.SHUT_WR)
            answer = upstream.makefile("rb").read()
        self.server.bytes_answered += len(answer)
        return answer

    def do_POST(self):
        self.body = self.rfile.read(int(self.headers["Content-Length"]))
        parameters = urllib.parse.parse_qs(urllib.parse.urlsplit(self.path).query)
        self.sql = parameters["query"][0] if "query" in parameters else self.body.decode()
        self.server.statements.append(self.sql)
        self.close_connection = True
        with contextlib.suppress(OSError):
            self.wfile.write(self.server.handle(self) or b"")

    def log_message(self, *_):
        pass


class Relay(http.server.ThreadingHTTPServer):
    """`handle` takes a request and gives the answer, or None to hang up. By default it forwards."""

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), Handler)
        self.target, self.handle, self.statements, self.bytes_answered = target, Handler.forward, [], 0
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()
