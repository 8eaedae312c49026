"""ClickHouse's HTTP interface on loopback, in front of chdb, which is a current engine without any server.

Usage: chdb_server.py FOLDER PORT

The engine gets every statement, setting and row as the client sent it. There are no users, shards or TLS.
"""

import email.parser
import gzip
import http.server
import re
import sys
import threading
import urllib.parse

import chdb

# A server's HTTP handler takes these for itself. Any other parameter is a setting.
HANDLER_PARAMETERS = {"query", "database", "default_format", "wait_end_of_query", "buffer_size"}
OPENING = threading.Lock()


def insert(session, statement, rows):
    target, form = statement.rsplit(" FORMAT ", 1)
    with session.send_insert(target, form) as inserter:
        inserter.append(rows)
        inserter.finish()


def attach_tables(session, parameters, content_type, body):
    """Makes a temporary table of each part of a form, and takes that table's parameters out."""
    form = email.parser.BytesParser().parsebytes(f"Content-Type: {content_type}\r\n\r\n".encode() + body)
    for part in form.get_payload():
        name = part.get_param("name", header="Content-Disposition")
        session.query(f"CREATE TEMPORARY TABLE {name} ({parameters.pop(f'{name}_structure')})")
        insert(session, f"INSERT INTO {name} FORMAT {parameters.pop(f'{name}_format')}", part.get_payload(decode=True))


def execute(session, parameters, content_type, body):
    if content_type.startswith("multipart/form-data"):
        attach_tables(session, parameters, content_type, body)
        body = b""
    if "database" in parameters:
        session.query(f"USE `{parameters['database']}`")
    for name in parameters.keys() - HANDLER_PARAMETERS:
        session.query(f"SET {name} = '{parameters[name]}'")
    sql = parameters.get("query") or body.decode()
    if re.fullmatch(r"INSERT INTO .* FORMAT \w+", sql):
        insert(session, sql, body)
        return b""
    return session.query(sql, parameters.get("default_format", "TabSeparated")).bytes()


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self, status, body):
        self.send_response_only(status)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        parameters = dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(self.path).query))
        with OPENING:
            session = chdb.connect(self.server.path)
        try:
            body = gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body
            self.answer(200, execute(session, parameters, self.headers.get("Content-Type", ""), body))
        except (chdb.ChdbError, RuntimeError, EOFError, gzip.BadGzipFile) as error:
            self.answer(500, str(error).encode())
        finally:
            with OPENING:
                session.close()


def main(folder, port):
    server = http.server.ThreadingHTTPServer(("127.0.0.1", int(port)), Handler)
    server.path = f"{folder}/data"
    # The engine would shut down with its last session.
    with chdb.connect(server.path):
        server.serve_forever()


if __name__ == "__main__":
    main(*sys.argv[1:])
