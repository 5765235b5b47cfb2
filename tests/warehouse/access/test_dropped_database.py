"""Roles outlive their database. This has its own module because it resets the warehouse."""

import psycopg2
import pytest

from tests.support.logins import add_user, execute_as_user


def test_login_is_disabled_when_its_database_is_recreated(warehouse):
    analyst = add_user(warehouse, "anna", "-m", "GM0363")
    assert execute_as_user(analyst, "select 1") == [(1,)]
    warehouse.reset_data("kafka,postgres")
    with pytest.raises(psycopg2.OperationalError):
        execute_as_user(analyst, "select 1")
    assert execute_as_user(add_user(warehouse, "anna", "--operator"), "table raw.meter_usage") == []
