"""Reaching Redis: URLs, passwords, TLS, prefixes, clients and the command line."""

import json
import random
import shutil
import subprocess
import traceback
from pathlib import Path

import pytest
import redis
import redis.asyncio
from click.testing import CliRunner
from prometheus_client import CollectorRegistry, generate_latest

from sqlitecache import Cache, CacheFileError, StoreError
from sqlitecache._cli import main
from sqlitecache.prometheus import CacheCollector

from ..helpers import ask, is_cached
from ..servers import free_port

SECRET = "hunter2"
CLASSIFY = {"task": "classify"}


@pytest.fixture
def run(clock, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(db, command, exit_code=0):
        result = CliRunner().invoke(main, [*command.split(), "--db", str(db)], obj=clock, catch_exceptions=False)
        assert result.exit_code == exit_code, result.output
        return result.output

    return run


@pytest.fixture
def guarded(own_server, vector_sets):
    """A server whose port lets in one user, with the rights that the docs list, and the URL for that user."""
    server = own_server()
    page = (Path(__file__).parents[2] / "docs/redis.md").read_text(encoding="utf-8")
    (rule,) = [line for line in page.splitlines() if line.startswith("ACL SETUSER")]
    server.admin.execute_command(*rule.replace("PASSWORD", SECRET).split())
    server.admin.execute_command("ACL", "SETUSER", "default", "off")
    return server, f"redis://bot:{SECRET}@127.0.0.1:{server.port}/0?prefix=bot"


@pytest.mark.usefixtures("vector_sets")
def test_every_command_works_for_an_acl_user_and_shows_no_password(guarded, machine, run, tmp_path, caplog):
    _, url = guarded
    cache = machine(url)
    ask(cache, "card lost", "cards", category="c", **CLASSIFY)
    hit, registry = ask(cache, "lost card", **CLASSIFY), CollectorRegistry()
    registry.register(CacheCollector(cache))
    registry.register(CacheCollector(url.replace("/0", "/1")))
    said = [generate_latest(registry).decode(), cache.path]
    (tmp_path / "sheet.csv").write_text("question,answer\nWhen are you open?,Always.\n")
    for command, expected in {
        "stats": "classify",
        "alerts": "No alerts",
        "metrics": "sqlitecache_up 1",
        "report": "Wrote",
        "list": "card lost",
        f"show {hit.id}": "lost card",
        "review --json": hit.id,
        "explain hello --task classify": "hello",
        "export out.csv": "out.csv",
        "import sheet.csv --task notes --model m": "1",
        "warm": "own embedder",
        "check": "2 entries, 1 vectors",
        f"wrong {hit.id}": "Reported",
        "expire --category c": "1 entry",
        "erase --matching open": "BGREWRITEAOF",
        "prune": "now takes",
    }.items():
        said.append(run(url, command))
        assert expected in said[-1], command
    assert "BGSAVE" in run(url, "backup copy.db", 1)
    assert cache.stats()["total"]["entries"] == 0
    assert not caplog.records
    assert SECRET not in "".join([*said, *(file.read_text() for file in tmp_path.iterdir())])


def test_a_wrong_password_is_a_miss_and_is_never_shown(guarded, machine, run, caplog):
    url = guarded[1].replace(SECRET, f"{SECRET}x")
    cache = machine(url)
    assert ask(cache, "q", "yes").value == "yes"
    with pytest.raises(StoreError, match="invalid username-password") as raised:
        cache.expire(task="notes")
    assert "invalid username-password" in caplog.text
    assert SECRET not in "".join([caplog.text, run(url, "stats", 1), *traceback.format_exception(raised.value)])


@pytest.mark.parametrize(
    "pattern",
    [
        "redis://:{secret}/x@{place}",
        "redis://:{secret}#x@{place}",
        "redis://:{secret}?x@{place}",
        "redis://{place}/{secret}@{place}",
        "redis://{place}?{secret}=1",
        "redis://127.0.0.1:{secret}",
        "redis:/:{secret}@{place}",
        "redis::{secret}@{place}",
        "valkey://:{secret}@{place}",
        "'redis://:{secret}@{place}'",
    ],
)
def test_a_malformed_url_is_refused_without_being_quoted_or_becoming_a_file(pattern, run, tmp_path):
    url = pattern.format(secret=SECRET, place=f"127.0.0.1:{free_port()}")
    for given in (url, Path(url)) if url.startswith("redis") else (url,):
        with pytest.raises(CacheFileError, match="not valid") as raised:
            Cache(given)
        assert SECRET not in "".join([run(url, "stats", 1), *traceback.format_exception(raised.value)])
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(not shutil.which("openssl"), reason="it needs openssl to make a certificate")
def test_tls_checks_the_servers_certificate(own_server, machine, tmp_path):
    key, certificate, port = tmp_path / "key", tmp_path / "certificate", free_port()
    making = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    files = ["-keyout", key, "-out", certificate]
    subprocess.run([*making.split(), "-addext", "subjectAltName=IP:127.0.0.1", *files], check=True, capture_output=True)
    own_server("--tls-port", port, "--tls-key-file", key, "--tls-cert-file", certificate, "--tls-auth-clients", "no")
    trusting = machine(f"rediss://127.0.0.1:{port}?ssl_ca_certs={certificate}&socket_timeout=30")
    ask(trusting, "q", "yes")
    assert (is_cached(trusting, "q"), is_cached(machine(f"rediss://127.0.0.1:{port}"), "q")) == (True, False)


def test_prefixes_keep_caches_apart_and_other_keys_untouched(own_server, machine):
    server = own_server()
    server.admin.set("theirs", 1)
    client = redis.Redis("127.0.0.1", server.port, decode_responses=True)
    by_url, by_client = machine(f"unix://{server.socket}?prefix=a"), machine(client, prefix="a")
    other = machine(server.url, prefix="a:b")
    for cache, text in ((by_url, "card lost"), (by_client, "pin blocked"), (other, "own")):
        ask(cache, text, "yes", **CLASSIFY)
    assert [is_cached(cache, "card lost", **CLASSIFY) for cache in (by_client, other)] == [True, False]
    assert by_client.erase(all=True) == 2
    by_client.close()
    assert (is_cached(other, "own", **CLASSIFY), client.get("theirs")) == (True, "1")


def test_options_that_cannot_work_are_named(path):
    url = f"redis://127.0.0.1:{free_port()}"
    for place, prefix, cause in [(url, "a*", "letters"), (f"{url}?prefix=a", "b", "another"), (path, "a", "for Redis")]:
        with pytest.raises(ValueError, match=cause):
            Cache(place, prefix=prefix)
    with pytest.raises(TypeError, match="synchronous"):
        Cache(redis.asyncio.from_url(url))


def test_without_vector_sets_the_other_tiers_work_and_say_why(own_server, machine, run):
    server = own_server()
    if server.has_vector_sets():
        server.admin.execute_command("ACL", "SETUSER", "default", "-vcard", "-vadd", "-vsim", "-vrem")
    cache = machine(server.url)
    ask(cache, "card lost", "cards", **CLASSIFY)
    ask(cache, "zzz", "UNANSWERABLE", **CLASSIFY)
    results = [ask(cache, text, "?", **CLASSIFY) for text in ("card lost", "zzz", "lost card")]
    assert [result.source for result in results] == ["exact", "negative", "model"]
    assert "no vector sets" in results[2].reason
    assert "no vector sets" in cache.stats()["no_search"]
    assert (cache.stats()["total"]["semantic_faults"], cache.expire(**CLASSIFY), cache.erase(all=True)) == (0, 3, 3)
    assert "no vector sets" in run(server.url, "stats")


@pytest.mark.usefixtures("vector_sets")
def test_a_copied_file_carries_on_where_it_stopped(own_server, machine, run, path):
    server, rng = own_server(), random.Random(0)
    topics = {name: [f"{name}{letter}" for letter in "abcdefgh"] for name in ("card", "pin", "fee")}
    traffic = [(" ".join(rng.sample(words, 4)), name) for _ in range(150) for name, words in topics.items()]
    file = machine(path, policies={})
    for text, label in traffic[:-30]:
        ask(file, text, label, **CLASSIFY)
    ask(file, "filed elsewhere", "yes")
    file.expire(category="c")
    ask(file, "since", "yes")
    file.report_wrong(ask(file, "reported", "wrong").id)
    file.close()

    copied = json.loads(run(path, f"copy {server.url} --json"))
    assert copied["entries"] == json.loads(run(path, "stats --json"))["total"]["entries"]
    shared, file = machine(server.url, policies={}), machine(path, policies={})
    served = [[ask(cache, *asked, **CLASSIFY).source for asked in traffic[-30:]] for cache in (shared, file)]
    assert served[0].count("semantic") >= 0.9 * served[1].count("semantic") > 15
    assert [is_cached(shared, text, category="c") for text in ("filed elsewhere", "since")] == [False, True]
    assert [ask(shared, "reported", "wrong").source for _ in range(2)] == ["model"] * 2
    assert "already" in run(path, f"copy {server.url}", 1)
    assert "must be a Redis URL" in run(path, "copy other.db", 1)
    assert "only a file" in run(server.url, f"copy {server.url}?prefix=new", 1)
