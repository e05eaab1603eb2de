//! Node 7, with its mark in the user's state folder. Run it twice: the IDs carry on upward.

use snowflake_id_backends::{Builder, Error, FileStore};

fn main() -> Result<(), Error> {
    let ids = Builder::new(7, FileStore::new(FileStore::default_folder()?)).build()?;
    println!("{}", ids.next_id()?);
    Ok(())
}
