"""What a real server answers to each command, in the form that clickhouse.c reads."""

import gzip
import http.client
import io
import struct
from types import SimpleNamespace

from leb128 import leb128

from support import clickhouse
from support.relay import Relay
from support.synthetic import Scene
from support.tools import perflame


def counted(data):
    return leb128(len(data)) + data


def spooled_parcel(folder, relay):
    """A recorder leaves one when the server hangs up on it."""
    relay.handle = lambda request: None
    busy = ["sh", "-c", "for i in $(seq 9000); do :; done"]
    perflame("record", "-e", "cpu-clock:u", "--db", relay.url, "--spool", folder / "spool", *busy)
    return gzip.decompress(next(folder.glob("spool/*.parcel.gz")).read_bytes())


def answers_to(relay, *command):
    answers = []

    def note(request):
        whole = request.forward()
        response = http.client.HTTPResponse(SimpleNamespace(makefile=lambda _: io.BytesIO(whole)))
        response.begin()
        answers.append(struct.pack("<H", response.status) + counted(response.read()))
        return whole

    relay.handle = note
    perflame(*command)
    return b"".join(answers)


def clickhouse_seeds(folder):
    scene = Scene()
    for period, leaf in enumerate(("parse", "emit")):
        scene.sample(1, scene.at("main", leaf), period=period + 1)
    with clickhouse.running(folder, 2) as servers:
        relay = Relay(servers[0])
        parcel = spooled_parcel(folder, relay)
        (folder / "parcel").write_bytes(parcel)
        perflame("push", *scene.save(folder), "--db", servers[0].url)
        # In the order of enum command.
        commands = [
            ("fold", "--db", relay.url),
            ("fold", "--db", relay.url, "--group", "thread"),
            ("fold", "--db", relay.url, "--group", "label:host"),
            ("labels", "--db", relay.url),
            ("push", "--db", f"{relay.url}/single", folder / "parcel"),
            ("push", "--db", f"{relay.url}/sharded", folder / "parcel", "--cluster", "fleet"),
            ("expire", "--db", relay.url, "--before", "2079-07-08"),
        ]
        seeds = [
            bytes([number]) + counted(parcel * (command[0] == "push")) + answers_to(relay, *command)
            for number, command in enumerate(commands)
        ]
        relay.close()
    return seeds
