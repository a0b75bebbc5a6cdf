"""One Spark session, with the KMS client in clients/spark."""

import os
import subprocess
from pathlib import Path
from unittest import mock

import pytest
from pyspark.sql import SparkSession

BUILD = Path(__file__).parents[3] / "clients" / "spark" / "build"


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    """Is the JVM's home. It holds the jar, the keyring, and the audit log of Spark's own KMS calls."""
    return tmp_path_factory.mktemp("spark")


@pytest.fixture(scope="session")
def spark(home):
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "TMPDIR": str(home),
        "LANG": "C.UTF-8",
        "SPARK_LOCAL_IP": "127.0.0.1",
        "HOLONOMY_KMS_KEYRING": str(home / "keyring"),
        "HOLONOMY_AUDIT_FILE": str(home / "audit.jsonl"),
    }
    settings = {
        "spark.jars": home / "holonomy-spark.jar",
        "spark.hadoop.parquet.crypto.factory.class": "org.apache.parquet.crypto.keytools.PropertiesDrivenCryptoFactory",
        "spark.hadoop.parquet.encryption.kms.client.class": "holonomy.HolonomyKmsClient",
        "spark.hadoop.holonomy.purpose": "a report",
        "spark.hadoop.parquet.page.verify-checksum.enabled": "true",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraJavaOptions": f"-Duser.home={home} -Djava.io.tmpdir={home} -XX:TieredStopAtLevel=1",
        "spark.log.level": "OFF",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.shuffle.partitions": 2,
        "spark.sql.warehouse.dir": home / "warehouse",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    with mock.patch.dict(os.environ, environment, clear=True), pytest.MonkeyPatch.context() as patch:
        patch.chdir(home)
        subprocess.run([BUILD], check=True)
        session = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    yield session
    session.stop()


@pytest.fixture(autouse=True)
def _share_the_keyring(isolated, home, monkeypatch):
    monkeypatch.setenv("HOLONOMY_KMS_KEYRING", str(home / "keyring"))
