import contextlib
import http.server
import json
import threading


@contextlib.contextmanager
def listening():
    """A webhook on the loopback, with its `url`, the `messages` that it took, and the `status` that it answers."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.messages += [body] * (server.status == 200)
            self.send_response(server.status, self.path)
            self.send_header("Location", server.url)
            self.end_headers()

        def log_message(self, *arguments):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.messages, server.status, server.url = [], 200, f"http://127.0.0.1:{server.server_port}/hooks/s3cret"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
