"""A map as release 0.1.0 would have stored it."""

import uuid
from contextlib import contextmanager

import psycopg
from alembic import command, config
from psycopg.conninfo import make_conninfo
from pydantic import SecretStr

from roadstream import migrations
from roadstream.db.connection import engine_for

COLUMNS = """
    SELECT relname, string_agg(quote_ident(attname), ', ') FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid
    WHERE relnamespace = 'public'::regnamespace AND relkind = 'r' AND attnum > 0 AND attgenerated = ''
        AND NOT attisdropped AND relname NOT IN ('roadstream_version', 'spatial_ref_sys')
    GROUP BY 1
"""
SEQUENCES = "SELECT sequencename, last_value FROM pg_sequences WHERE last_value IS NOT NULL"


@contextmanager
def as_released(store):
    """Settings for a database at revision 0002, with all that `store` holds in that revision's columns."""
    name = f"released_{uuid.uuid4().hex}"
    conninfo = make_conninfo(store.conninfo, dbname=name)
    with psycopg.connect(store.conninfo, autocommit=True) as source:
        source.execute(f"CREATE DATABASE {name}")
        engine = engine_for(conninfo)
        with engine.begin() as connection:
            alembic = config.Config(attributes={"connection": connection})
            alembic.set_main_option("script_location", str(migrations.FOLDER))
            command.upgrade(alembic, "0002")
        engine.dispose()
        with psycopg.connect(conninfo) as target:
            target.execute("SET session_replication_role = replica")  # no triggers, so tables go in any order
            for table, columns in target.execute(COLUMNS).fetchall():
                target.execute(f"DELETE FROM {table}")
                with (
                    source.cursor().copy(f"COPY {table} ({columns}) TO STDOUT") as rows,
                    target.cursor().copy(f"COPY {table} ({columns}) FROM STDIN") as copy,
                ):
                    for row in rows:
                        copy.write(row)
            for sequence in source.execute(SEQUENCES).fetchall():
                target.execute("SELECT setval(to_regclass(%s), %s)", sequence)
        try:
            yield store.settings.model_copy(update={"database_url": SecretStr(conninfo)})
        finally:
            source.execute(f"DROP DATABASE {name} WITH (FORCE)")
