//! An async service whose replicas each lease one of the nodes 1 to 64.
//!
//! ```text
//! DATABASE_URL=postgres://app@db/app cargo run --example http_service --features async,postgres
//! curl localhost:3000/id
//! ```

use std::env;

use axum::extract::State;
use axum::http::StatusCode;
use axum::{Router, routing};
use snowflake_id_backends::{Builder, Generator, PostgresStore};

async fn serve_id(State(ids): State<Generator>) -> (StatusCode, String) {
    match ids.next_id_async().await {
        Ok(id) => (StatusCode::OK, format!("{id}\n")),
        Err(error) => (StatusCode::SERVICE_UNAVAILABLE, format!("{error}\n")),
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();
    let url = env::var("DATABASE_URL").map_err(|_| "set DATABASE_URL to the lease server")?;
    let ids = Builder::new(1..=64, PostgresStore::new(url)).build_async().await?;
    let address = env::var("LISTEN").unwrap_or_else(|_| "127.0.0.1:3000".to_owned());
    let listener = tokio::net::TcpListener::bind(address).await?;
    println!("listening on {}", listener.local_addr()?);
    let app = Router::new().route("/id", routing::get(serve_id)).with_state(ids);
    Ok(axum::serve(listener, app).await?)
}
