from alembic import op
from sqlalchemy import BigInteger, Column, Text

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table("orders", Column("id", BigInteger, primary_key=True), Column("item", Text))
    op.execute("SELECT snowflake_convert('orders', 'id')")
