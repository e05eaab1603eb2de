"""Runs against the database that PGHOST, PGUSER and PGDATABASE name."""

from pathlib import Path

import psycopg
from alembic.config import Config

import alembic
from alembic import command

config = Config()
config.set_main_option("script_location", str(Path(__file__).with_name("migrations")))
command.upgrade(config, "head")
command.check(config)  # raises if autogenerate would change anything

with psycopg.connect() as connection:
    [(order_id,)] = connection.execute("INSERT INTO orders (item) VALUES ('book') RETURNING id")
    assert order_id > 2**60

print(f"Alembic {alembic.__version__}: ok")
