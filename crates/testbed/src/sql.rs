use anyhow::{Context, Result, bail};
use postgres::Client;
use postgres::error::DbError;
use postgres::types::FromSqlOwned;

/// Shorthand for statements without parameters. Errors carry the statement.
pub trait Sql {
    fn run(&mut self, statements: &str) -> Result<()>;

    /// The first column of every row.
    fn column<T: FromSqlOwned>(&mut self, query: &str) -> Result<Vec<T>>;

    /// The first column of the only row.
    fn value<T: FromSqlOwned>(&mut self, query: &str) -> Result<T> {
        let mut values = self.column(query)?;
        match (values.pop(), values.len()) {
            (Some(value), 0) => Ok(value),
            _ => bail!("expected one row from {query}"),
        }
    }

    /// The server's error for statements that must fail.
    fn refusal(&mut self, statements: &str) -> Result<DbError> {
        let Err(error) = self.run(statements) else {
            bail!("expected an error from {statements}");
        };
        let from_server = error.downcast_ref().and_then(postgres::Error::as_db_error);
        from_server.cloned().ok_or(error)
    }
}

impl Sql for Client {
    fn run(&mut self, statements: &str) -> Result<()> {
        self.batch_execute(statements).with_context(|| statements.to_owned())
    }

    fn column<T: FromSqlOwned>(&mut self, query: &str) -> Result<Vec<T>> {
        let rows = self.query_typed(query, &[]);
        let values = rows.and_then(|rows| rows.iter().map(|row| row.try_get(0)).collect());
        values.with_context(|| query.to_owned())
    }
}
