use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use snowflake_id_backends::{Builder, Error, FileStore, Layout, ManualClock};

crate::suite::against!(|run: &dyn Fn(&dyn Fn() -> FileStore)| {
    let folder = tempfile::tempdir().unwrap();
    run(&|| FileStore::new(folder.path().join("not/yet/there")));
});

/// Format 1, as users have it on disk. Every release must go on reading it.
const STORED: &str = "snowflake-id-mark 1 00001798909249825001 19f5dfc9\n";

fn store_with(folder: &Path, contents: &str) -> anyhow::Result<PathBuf> {
    let file = folder.join("e1288834974657000-t1000-b22.12.0/node-1");
    fs::create_dir_all(file.parent().unwrap())?;
    fs::write(&file, contents)?;
    Ok(file)
}

#[test]
fn a_format_1_file_is_honoured() -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    store_with(folder.path(), STORED)?;
    let clock = ManualClock::new("2020-01-01".parse()?);
    let id = Builder::new(1, FileStore::new(folder.path())).clock(clock).build()?.next_id()?;
    assert_eq!(Layout::TWITTER.timestamp(id)?.as_millis(), 1_798_909_249_826);
    Ok(())
}

#[test]
fn a_damaged_file_is_an_error_and_is_left_alone() -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    for (contents, cause) in [
        (String::new(), "holds no mark"),
        ("\0".repeat(50), "holds no mark"),
        (STORED[..30].to_owned(), "holds no mark"),
        (STORED.replace("179", "178"), "checksum"),
        (STORED.replace(" 1 ", " 2 "), "has format \"2\""),
    ] {
        let file = store_with(folder.path(), &contents)?;
        let built = Builder::new(1, FileStore::new(folder.path())).build();
        assert!(
            matches!(&built, Err(Error::DamagedState(why)) if why.contains(cause)),
            "{built:?}"
        );
        assert_eq!(fs::read_to_string(file)?, contents);
    }
    Ok(())
}

#[test]
fn a_folder_that_is_deleted_in_use_is_made_again() -> anyhow::Result<()> {
    let (folder, clock) = (tempfile::tempdir()?, ManualClock::new("2026-01-01".parse()?));
    let build = |clock| Builder::new(1, FileStore::new(folder.path())).clock(clock).build();
    let generator = build(clock.clone())?;
    fs::remove_dir_all(folder.path())?;
    clock.advance(Duration::from_secs(60));
    let last = generator.next_id()?;
    drop(generator);
    assert!(build(ManualClock::new("2026-01-01".parse()?))?.next_id()? > last);
    Ok(())
}

#[test]
fn an_unusable_folder_is_named() -> anyhow::Result<()> {
    let file = tempfile::NamedTempFile::new()?;
    let message = Builder::new(1, FileStore::new(file.path())).build().unwrap_err().to_string();
    assert!(message.contains(&*file.path().to_string_lossy()), "{message}");
    Ok(())
}
