"""The Java KMS client in clients/spark, called in Spark's JVM with stubs in place of the command."""

import os
import subprocess
import time
from pathlib import Path

import pyspark
import pytest
from py4j.protocol import Py4JJavaError


def stub(script):
    Path("stub").write_text(f"#!/bin/sh\ncd '{Path.cwd()}'\n{script}\n")
    Path("stub").chmod(0o755)
    return str(Path("stub").absolute())


def client(spark, binary="", timeout=20):
    settings = spark._jvm.org.apache.hadoop.conf.Configuration(False)
    settings.set("holonomy.bin", binary)
    settings.set("holonomy.timeout.seconds", str(timeout))
    made = spark._jvm.holonomy.HolonomyKmsClient()
    made.initialize(settings, "the file's id", "the file's URL", "a token")
    return made


@pytest.mark.parametrize("key_id", ["--config=x", "a --help", "$(touch b); 'c'"])
def test_the_client_passes_the_id_as_one_value_and_the_key_on_stdin(spark, key_id):
    binary = stub(r'printf "%s\n" "$@" >arguments; cat >input; echo wrapped')

    assert client(spark, binary).wrapKey(b"key", key_id) == "wrapped"
    assert Path("arguments").read_text().splitlines() == ["kms", "wrap", f"--key-id={key_id}"]
    assert Path("input").read_text() == "a2V5"


@pytest.mark.parametrize("key_id", ['a" --config "b', "a\nb", "a\0"])
def test_the_client_refuses_an_id_that_could_be_split(spark, key_id):
    with pytest.raises(Py4JJavaError, match="a quote or a control character"):
        client(spark).unwrapKey("wrapped", key_id)


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("echo denied >&2; exit 4", "KeyAccessDeniedException: .* code 4: denied"),
        ("echo outage >&2; exit 1", "ParquetCryptoRuntimeException: .* code 1: outage"),
        ("true", "printed no key"),
        ("echo 'a secret'", "did not print a key in base64"),
    ],
)
def test_the_client_reports_a_failure(spark, script, message):
    with pytest.raises(Py4JJavaError, match=message) as failure:
        client(spark, stub(script)).unwrapKey("x" * 200_000, "id")
    assert "a secret" not in str(failure.value)


def test_the_client_survives_full_pipes(spark):
    binary = stub("head -c 2000000 /dev/zero | tr '\\0' ' ' >&2; cat")

    assert client(spark, binary).unwrapKey("a2V5" * 100_000, "id") == b"key" * 100_000


def test_the_client_kills_a_command_that_hangs(spark):
    with pytest.raises(Py4JJavaError, match="did not finish in 1 s"):
        client(spark, stub("echo $$ >pid; exec sleep 60"), timeout=1).unwrapKey("x" * 200_000, "id")

    pid, deadline = Path("pid").read_text().strip(), time.monotonic() + 10
    while spark._jvm.ProcessHandle.of(int(pid)).isPresent():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_the_client_names_a_missing_command(spark):
    with pytest.raises(Py4JJavaError, match=r"cannot run .*absent; put holonomy on the PATH"):
        client(spark, str(Path("absent").absolute())).wrapKey(b"key", "id")


@pytest.mark.usefixtures("spark")
def test_the_variable_ranks_between_the_setting_and_the_path(home):
    Path("Main.java").write_text("""
        class Main {
          public static void main(String[] binaries) {
            for (String binary : binaries) {
              var settings = new org.apache.hadoop.conf.Configuration(false);
              settings.set("holonomy.bin", binary);
              var client = new holonomy.HolonomyKmsClient();
              client.initialize(settings, "", "", "");
              System.out.println(client.wrapKey(new byte[16], "id"));
            }
          }
        }""")
    jars = f"{home}/holonomy-spark.jar:{pyspark.__path__[0]}/jars/*"
    environment = os.environ | {"HOLONOMY_BIN": stub("echo the variable")}
    printed = subprocess.check_output(["java", "-cp", jars, "Main.java", "", "echo"], env=environment, text=True)

    assert printed.splitlines() == ["the variable", "kms wrap --key-id=id"]
