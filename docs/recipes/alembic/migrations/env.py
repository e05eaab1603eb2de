from alembic import context
from sqlalchemy import BigInteger, Column, MetaData, Table, Text, create_engine

metadata = MetaData()
Table("orders", metadata, Column("id", BigInteger, primary_key=True), Column("item", Text))


def include_name(name: str | None, kind: str, _parents: object) -> bool:
    return (kind, name) != ("schema", "snowflake_id_state")


with create_engine("postgresql+psycopg://").connect() as connection:
    context.configure(
        connection,
        target_metadata=metadata,
        compare_server_default=True,
        include_schemas=True,
        include_name=include_name,
    )
    with context.begin_transaction():
        context.run_migrations()
