import os

import pytest

from tests.envs.sql.company import company_script, programs, serving


@pytest.fixture(scope="session")
def running_server():
    if not programs():
        pytest.skip("PostgreSQL is not installed")
    with serving() as server:
        server.create("company", company_script())
        yield server


@pytest.fixture
def server(running_server, monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("PG")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PGPASSWORD", running_server.password)
    monkeypatch.setenv("PGPASSFILE", str(tmp_path / "pgpass"))
    return running_server
