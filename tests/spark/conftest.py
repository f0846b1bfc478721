import importlib.util
import shutil

import pytest
from spark_harness import start_session


@pytest.fixture(scope="session")
def spark_installed(unavailable):
    if not (importlib.util.find_spec("pyspark") and shutil.which("java")):
        unavailable("needs the spark extra and Java")


@pytest.fixture(scope="session")
def spark(spark_installed):
    session = start_session()
    yield session
    session.stop()


@pytest.fixture
def detect(spark):
    return importlib.import_module("streamlof_spark").detect
