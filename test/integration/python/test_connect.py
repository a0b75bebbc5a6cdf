"""holonomy.connect against the built command as a gateway."""

import contextlib
import logging
import multiprocessing
import os
import random
import socket
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import holonomy
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from gateways import CUSTOMERS, MASKED, make_certificate, new_site
from holonomy._flight import FlightCall
from polars.testing import assert_frame_equal
from support import python, until


@pytest.fixture
def site(tmp_path):
    with new_site(tmp_path) as made:
        yield made


def connect(site, *groups, **settings):
    site.start(**settings)
    return holonomy.connect(site.url, site.token(*groups), ca_file=site.ca_file)


def customers(emails):
    rows = len(emails)
    return pa.table(
        {"id": range(rows), "email": emails, **{name: pa.nulls(rows) for name in ("card", "pay", "country")}}
    )


def encoded(table):
    return table.set_column(1, "email", pc.dictionary_encode(table["email"]))


def noise(count, size):
    rng = random.Random(1)
    return [rng.randbytes(size // 2).hex() for _ in range(count)]


def test_an_analyst_needs_no_command_and_no_credentials(site, tmp_path):
    site.start()
    program = f"print(holonomy.connect({site.url!r}, ca_file={str(site.ca_file)!r}).read('customers').to_pylist())"
    nothing = {"HOME": str(tmp_path / "home"), "PATH": "/nowhere", "HOLONOMY_JWT": site.token("analyst")}
    assert python(program, env=nothing).communicate()[0] == f"{MASKED}\n"
    assert list((tmp_path / "home").iterdir()) == []


def test_reads(site):
    lake = connect(site, "analyst")
    assert lake.datasets() == ["customers"]
    assert lake.read("customers").to_pylist() == MASKED
    assert lake.schema("customers") == lake.read("customers").schema
    assert lake.schema("customers", ["card"]).names == ["card"]
    chosen = lake.read("customers", columns=["id"], where="id > 1", limit=1, purpose="a report")
    assert (chosen.to_pylist(), site.audit()[-1]["purpose"]) == ([{"id": 3}], "a report")
    assert lake.read("customers", where="email = 'MARKER-a@one.example'").num_rows == 0
    rows = lake.scan("customers")
    assert rows.read_all().num_rows == 3
    with pytest.raises(holonomy.InvalidArgumentError, match="only once"):
        rows.read_all()


def test_a_role_goes_with_every_call(site):
    lake = connect(site, "analyst", "owner")
    for role, names, pay in ("analyst", ["customers"], None), ("owner", ["customers", "history", "salaries"], 7001):
        assert lake.datasets(assumed_role=role) == names
        assert lake.schema("customers", assumed_role=role).names == CUSTOMERS.column_names
        assert lake.read("customers", assumed_role=role)["pay"][0].as_py() == pay
        assert lake.scan_polars("customers", assumed_role=role).collect()["pay"][0] == pay
    with pytest.raises(holonomy.AccessDeniedError):
        lake.write(CUSTOMERS, "customers", assumed_role="analyst")
    assert lake.write(CUSTOMERS, "customers", assumed_role="owner")["rows"] == 4


def test_polars_filters_the_masked_values(site):
    frame = connect(site, "analyst").scan_polars("customers")
    whole = pl.DataFrame(MASKED, frame.collect_schema())
    for predicate in [
        pl.col("email") == "***@one.example",
        pl.col("email") == "MARKER-a@one.example",
        pl.col("card") > "***2",
        pl.col("pay").is_null(),
        pl.col("pay") > 0,
        pl.col("country") != "DE",
    ]:
        wanted = whole.filter(predicate).select("id")
        assert_frame_equal(frame.filter(predicate).select("id").collect(), wanted)
        assert site.audit()[-1].get("rows", 0) == len(wanted)
    assert frame.select(pl.col("id").sum()).collect().item() == 8
    assert site.audit()[-1]["columns"] == ["id", "country"]  # the policy's filter reads the second


def test_refusals(site):
    lake = connect(site, "analyst")
    expired = holonomy.connect(site.url, site.token("analyst", exp=1), ca_file=site.ca_file)
    for call, kind, words in [
        (expired.datasets, holonomy.AccessDeniedError, "expired"),
        (lambda: expired.schema("customers"), holonomy.AccessDeniedError, "expired"),
        (lambda: expired.scan("customers"), holonomy.AccessDeniedError, "expired"),
        (lambda: expired.write(CUSTOMERS, "customers"), holonomy.AccessDeniedError, "expired"),
        (lambda: lake.datasets(assumed_role="owner"), holonomy.AccessDeniedError, "owner"),
        (lambda: lake.schema("salaries"), holonomy.AccessDeniedError, "no dataset"),
        (lambda: lake.scan_polars("salaries"), holonomy.AccessDeniedError, "no dataset"),
        (lambda: lake.scan(site.locations["customers"]), holonomy.AccessDeniedError, "no dataset"),
        (lambda: lake.scan(Path("customers")), holonomy.InvalidArgumentError, "is a str"),
        (lambda: lake.scan("customers", ["absent"]), holonomy.InvalidArgumentError, "absent"),
        (lambda: lake.scan("customers", []), holonomy.InvalidArgumentError, "empty"),
        (lambda: lake.scan("customers", where="id >"), holonomy.InvalidArgumentError, "."),
        (lambda: lake.write(CUSTOMERS, "customers"), holonomy.AccessDeniedError, "."),
    ]:
        with pytest.raises(kind, match=words) as refused:
            call()
        assert "LOCATION" not in str(refused.value)


def test_a_write_appends_to_a_directory_and_to_a_table(site):
    lake = connect(site, "owner")
    assert lake.write(CUSTOMERS, "customers", purpose="etl") == {"dataset": "customers", "rows": 4}
    assert site.audit()[-1]["purpose"] == "etl"
    assert lake.write(pl.DataFrame(CUSTOMERS), "history") == {"dataset": "history", "rows": 4}
    for name in "customers", "history":
        assert lake.read(name).to_pylist() == CUSTOMERS.to_pylist() * 2
    assert not any(b"MARKER-a" in path.read_bytes() for path in site.files())


@pytest.mark.parametrize(
    ("count", "size", "shape"),
    [
        (40_000, 1000, lambda table: table),
        (2, 9 << 20, lambda table: table),
        (20_000, 1000, pl.DataFrame),
        (20_000, 1000, encoded),
        (20_000, 1000, lambda table: pl.DataFrame(table).cast({"email": pl.Categorical})),
        (30_000, 1000, lambda table: pa.concat_tables(encoded(table[i : i + 6000]) for i in range(0, 30_000, 6000))),
    ],
    ids=["many rows", "two large rows", "views", "a dictionary", "a dictionary of views", "many dictionaries"],
)
def test_a_write_is_larger_than_a_message(site, count, size, shape):
    lake, emails = connect(site, "owner"), noise(count, size)
    assert lake.write(shape(customers(emails)), "customers")["rows"] == count
    stored = lake.read("customers", ["email"], "country IS NULL")["email"]
    assert stored.equals(pa.chunked_array([emails]))


def test_a_write_that_fails_half_way_leaves_nothing(site):
    lake, good = connect(site, "owner"), customers(noise(12_000, 1000))
    before = site.files()

    def then(last):
        yield from good.to_batches()
        yield from last().to_batches()

    for last, kind, words in [
        (lambda: 1 / 0, ZeroDivisionError, "zero"),
        (lambda: good[:1].set_column(0, "id", [[-1]]), holonomy.ContractViolationError, "12001"),
        (lambda: customers(noise(1, 17 << 20)), holonomy.InvalidArgumentError, "one row takes"),
    ]:
        for name in "customers", "history":
            with pytest.raises(kind, match=words):
                lake.write(pa.RecordBatchReader.from_batches(good.schema, then(last)), name)
            assert site.files() == before
    assert lake.read("customers") == lake.read("history")


def test_a_writer_that_is_killed_leaves_nothing(site):
    site.start()
    before = site.files()
    program = f"""
from gateways import CUSTOMERS
def rows():
    yield from CUSTOMERS.to_batches()
    print(flush=True)
    time.sleep(600)
lake = holonomy.connect({site.url!r}, {site.token("owner")!r}, ca_file={str(site.ca_file)!r})
lake.write(pa.RecordBatchReader.from_batches(CUSTOMERS.schema, rows()), "customers")
"""
    with python(program) as writer:
        assert writer.stdout.readline() == "\n"
        assert site.audit()[-1]["outcome"] == "intent"
        writer.kill()
    until(lambda: site.audit()[-1]["outcome"] != "intent")
    assert site.audit()[-1]["outcome"] != "success"
    assert site.files() == before


def test_a_commit_with_no_answer_does_not_invite_a_blind_retry(site, monkeypatch):
    lake, ask = connect(site, "owner"), FlightCall.ask

    def ask_a_dying_gateway(call, command):
        if command == b"commit":
            site.process.kill()
            site.process.wait()
        return ask(call, command)

    monkeypatch.setattr(FlightCall, "ask", ask_a_dying_gateway)
    with pytest.raises(holonomy.HolonomyError, match="may be there or not") as lost:
        lake.write(CUSTOMERS, "customers")
    assert not isinstance(lost.value, holonomy.UnavailableError)
    assert "try the call again" not in str(lost.value)


def paused_scan(lake):
    """Returns a scan of more than the sockets can hold, so that the gateway is still sending it."""
    lake.write(customers(noise(60_000, 1000)), "customers")
    return lake.scan("customers")


def test_a_scan_outlasts_a_drain_and_the_next_call_is_refused(site):
    lake = connect(site, "owner")
    rows = paused_scan(lake)
    site.process.terminate()

    def is_refused():
        with contextlib.suppress(holonomy.UnavailableError):
            return not lake.datasets()
        return True

    until(is_refused)
    assert rows.read_all().num_rows == 60_004
    assert site.process.wait() == 0
    with pytest.raises(holonomy.UnavailableError, match="cannot be reached"):
        lake.datasets()


def test_a_scan_raises_when_the_gateway_dies(site):
    rows = paused_scan(connect(site, "owner"))
    site.process.kill()
    with pytest.raises(holonomy.UnavailableError, match="was lost"):
        rows.read_all()


def test_a_busy_gateway_is_unavailable_until_a_scan_is_closed(site):
    lake = connect(site, "owner", serve_max_calls_per_identity="2")
    with paused_scan(lake), lake.scan("customers"), pytest.raises(holonomy.UnavailableError, match="close some"):
        lake.datasets()

    def is_served():
        with contextlib.suppress(holonomy.UnavailableError):
            return lake.datasets()

    until(is_served)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_and_a_forked_child_share_a_client(site):
    lake = connect(site, "analyst")
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda _: lake.read("customers").to_pylist(), range(16))) == [MASKED] * 16
    child = multiprocessing.get_context("fork").Process(target=lambda: os._exit(len(lake.read("customers"))))
    child.start()
    child.join()
    assert child.exitcode == 3


def test_the_ambient_token_is_read_for_each_call(site, monkeypatch):
    site.start()
    lake = holonomy.connect(site.url, ca_file=site.ca_file)

    def reader(client=lake):
        client.read("customers")
        return site.audit()[-1]["identity"]

    with pytest.raises(holonomy.AccessDeniedError, match="no token; log in"):
        reader()
    Path("configured").write_text(site.token("analyst", sub="from the command"))
    settings = Path("home/.config/holonomy/config.toml")
    settings.parent.mkdir(parents=True)
    settings.write_text(f'[auth]\ncredential_file = "{Path("configured").absolute()}"\n')
    assert reader() == "from the command"
    with monkeypatch.context() as patch:
        patch.setenv("PATH", "/nowhere")
        with pytest.raises(holonomy.AccessDeniedError, match="no token; pass token="):
            reader()
    monkeypatch.setenv("HOLONOMY_JWT", site.token("analyst", sub="from the variable") + "\n")
    assert reader() == "from the variable"
    monkeypatch.setenv("HOLONOMY_CREDENTIAL_FILE", "~/token")
    with pytest.raises(holonomy.InvalidArgumentError, match="HOLONOMY_CREDENTIAL_FILE names cannot be read"):
        reader()
    for encoding in "utf-8", "utf-8-sig", "utf-16":
        Path("home/token").write_text(site.token("analyst", sub=encoding) + "\r\n", encoding)
        assert reader() == encoding
    Path("home/token").write_text("\n")
    with pytest.raises(holonomy.InvalidArgumentError, match="is empty"):
        reader()
    names = iter(["first", "second"])
    renewing = holonomy.connect(site.url, lambda: site.token("analyst", sub=next(names)), ca_file=site.ca_file)
    assert [reader(renewing), reader(renewing)] == ["first", "second"]
    with pytest.raises(holonomy.InvalidArgumentError, match="the argument token is empty"):
        reader(holonomy.connect(site.url, "", ca_file=site.ca_file))


def test_a_token_never_shows(site, monkeypatch, caplog):
    site.start()
    caplog.set_level(logging.DEBUG)
    token = site.token("analyst")
    lake = holonomy.connect(site.url, token, ca_file=site.ca_file)
    shown = [repr(lake), repr(vars(lake)), repr(lake.scan("customers"))]
    monkeypatch.setenv("HOLONOMY_CREDENTIAL_FILE", token)
    for url, given in [
        *(
            (site.url, bad)
            for bad in (f"Bearer {token}", f"{token}\nx", f"{token}é", token.encode(), token + "A", None)
        ),
        (token, site.url),
        (site.url.replace("//", f"//ada:{token}@"), None),
        (f"{site.url}?token={token}", None),
        (f"grpc+tls://127.0.0.1:{token}", None),
    ]:
        with pytest.raises(holonomy.HolonomyError) as refused:
            holonomy.connect(url, given, ca_file=site.ca_file).datasets()
        shown += [*traceback.format_exception(refused.value), repr(refused.value.__context__)]
    assert "Encoded header block" not in caplog.text  # which hpack would log, compressed
    for part in token.split("."):
        assert part not in "".join([*shown, caplog.text])


def test_a_certificate_must_be_trusted_and_name_the_host(site, tmp_path, monkeypatch):
    site.start()
    token, (another, _) = site.token("analyst"), make_certificate(tmp_path)
    for url, ca_file, words in [
        (site.url, None, "not trusted: self-signed"),
        (site.url, another, "not trusted"),
        (site.url.replace("127.0.0.1", "localhost"), site.ca_file, "not trusted: Hostname mismatch"),
        (site.url, "absent.pem", "No such file"),
        (site.url, site.directory / "gateway.toml", "no certificate"),
    ]:
        with pytest.raises(holonomy.InvalidArgumentError, match=words):
            holonomy.connect(url, token, ca_file=ca_file).datasets()
    with pytest.raises(holonomy.UnavailableError, match="scheme"):
        holonomy.connect(site.url.replace("+tls", ""), token).datasets()
    monkeypatch.setenv("SSL_CERT_FILE", str(site.ca_file))
    assert holonomy.connect(site.url, token).datasets() == ["customers"]


def test_no_tls_on_loopback(site):
    site.start(tls=False)
    token = site.token("analyst")
    for url in site.url, site.url.replace("127.0.0.1", "localhost") + "/":
        assert holonomy.connect(url, token).read("customers").to_pylist() == MASKED
    with pytest.raises(holonomy.UnavailableError, match="TLS handshake"):
        holonomy.connect(site.url.replace("grpc", "grpc+tls"), token).datasets()


def test_urls(monkeypatch):
    for name in "socket", "getaddrinfo":  # connect itself sends nothing, and asks no resolver
        monkeypatch.delattr(socket, name)
    for given, meant in [
        ("grpc+tls://Lake.example", "grpc+tls://lake.example:8815"),
        ("grpc://[::1]:9", "grpc://[::1]:9"),
        ("grpc://127.0.0.2/", "grpc://127.0.0.2:8815"),
    ]:
        assert repr(holonomy.connect(given)) == f"holonomy.connect({meant!r})"
    for host in "lake.example", "127.0.0.1.example", "localhost.example", "0.0.0.0", "[::]":
        with pytest.raises(holonomy.InvalidArgumentError, match="in the clear"):
            holonomy.connect(f"grpc://{host}:8815")
    for url in (
        "",
        "localhost:8815",
        "https://localhost",
        "grpc+tls://",
        "grpc://localhost/orders",
        "grpc://localhost:0",
    ):
        with pytest.raises(holonomy.InvalidArgumentError, match="a gateway's URL is"):
            holonomy.connect(url)
    with pytest.raises(holonomy.InvalidArgumentError, match="ca_file would check nothing"):
        holonomy.connect("grpc://localhost", ca_file="ca.pem")
