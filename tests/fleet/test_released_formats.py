"""The tables and spool files that the last release wrote stay usable."""

from support.tools import fold, perflame


def test_its_tables_are_read_and_added_to(release, database, folded):
    database.push(folded("a;b 5\na;c 2"), "--label", "by=release", program=release)
    database.push(folded("a;b 1"), "--label", "by=us")
    assert fold(*database.query, "--where", "by=release") == {("a", "b"): 5, ("a", "c"): 2}
    assert fold(*database.query) == {("a", "b"): 6, ("a", "c"): 2}


def test_its_spool_is_sent(recorder, release, single, relay, known, tmp_path):
    relay.handle = lambda _: b"HTTP/1.0 503 Service Unavailable\r\n\r\n"
    options = ["--db", f"{relay.url}/{single.name}", "--spool", tmp_path, "--label", "by=release"]
    perflame("record", *options, "--", known, "split", program=release, status=(0, 1))
    assert list(tmp_path.glob("*.parcel.gz"))
    perflame("record", "--db", single.url, "--spool", tmp_path, "true")
    stacks = fold(*single.query, "--where", "by=release")
    assert stacks.share("main", "split", "heavy") > stacks.share("main", "split", "light") > 0.1
    assert not list(tmp_path.iterdir())
