"""Brings a bank of an older format, or an empty database, to today's."""

from __future__ import annotations

import contextlib
from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from oxynb.bank import rows, tables
from oxynb.bank.codec import Encoder
from oxynb.bank.database import BankError
from oxynb.bank.fulltext import run_words
from oxynb.bank.labelling.sampling import take_sample
from oxynb.bank.labelling.settling import rescore_runs, settle
from oxynb.bank.postgres import SCHEMA
from oxynb.bank.stored import read_run
from oxynb.bank.trace import Trace
from oxynb.bank.words import distinct_terms

_runs, _annotations = tables.runs, tables.annotations


def upgrade(connection: sa.Connection) -> None:
    if connection.dialect.name != "sqlite" and not sa.inspect(connection).has_schema(SCHEMA):
        connection.execute(sa.schema.CreateSchema(SCHEMA))
    config = Config(attributes={"connection": connection})
    folder = Path(__file__).with_name("migrations")
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    command.upgrade(config, "head")
    catch_up(connection)


def catch_up(connection: sa.Connection) -> None:
    """Derive what format 1 lacks. That takes today's code, which a migration must not rely on."""
    old = sa.select(_runs.c.id, _runs.c.started).where(_runs.c.place.is_(None))
    for run_id, started in connection.execute(old.order_by(_runs.c.started)).all():
        values = {"place": rows.place_of(started, run_id)}
        with contextlib.suppress(BankError):  # one damaged run must not shut the bank
            run, encoder = read_run(connection, run_id), Encoder()
            for node in run.nodes:
                rows.node_row(node, encoder)  # to learn its size
            values = rows.listing(run, run._summary(), encoder)._asdict()
            run_words.put(connection, {values["place"]: distinct_terms(rows.searchable(run))})
        connection.execute(_runs.update().where(_runs.c.id == run_id).values(values))
    loose = _annotations.select().where(_annotations.c.sample.is_(None))
    for said in connection.execute(loose).all():
        with contextlib.suppress(BankError):
            run = read_run(connection, said.run_id)
            sample = take_sample(connection, Trace(run), run.nodes[said.node or 0])
            link = _annotations.update().where(_annotations.c.id == said.id)
            connection.execute(link.values(sample=sample))
            settle(connection, sample)
            rescore_runs(connection, [run.id])
