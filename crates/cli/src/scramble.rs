use anyhow::{Result, anyhow};
use snowflake_id_backends::{Error, Id, Scrambler};

use crate::input::Input;
use crate::output::{self, Output};
use crate::source::Source;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// 16, 24 or 32 bytes in hex. Prefer the variable: other users can see arguments
    #[arg(long, value_name = "HEX", env = "SNOWFLAKE_ID_KEY", hide_env_values = true)]
    key: String,
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    input: Input,
}

pub(crate) fn run(
    Arguments { key, source, input }: &Arguments,
    direction: fn(&Scrambler, Id) -> Result<Id, Error>,
    out: &mut Output,
) -> Result<()> {
    // `\x` is how PostgreSQL writes a bytea. The decoder's own error would quote the key.
    let key = hex::decode(key.trim().trim_start_matches("\\x").trim_start_matches("0x"))
        .map_err(|_| anyhow!("the key must be 32, 48 or 64 hex digits"))?;
    let layout = source.layout()?;
    let scrambler = Scrambler::new(&key, &layout)?;
    input.for_each(&layout, out, |id, out| {
        Ok(output::id_line(out, direction(&scrambler, id)?, input.text)?)
    })
}
