//! No text may panic a parser, and whatever parses must print as something that parses the same.

#![no_main]

use snowflake_id_backends::{Config, Id, Layout, Node, Rollback, Sequence, UnixTime};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(layout) = text.parse::<Layout>() {
        assert_eq!(layout.to_string().parse(), Ok(layout));
        let last = layout.timestamp(layout.max_id()).unwrap();
        assert_eq!(layout.upper_bound(last), layout.max_id().as_i64());
    }
    if let Ok(id) = text.parse::<Id>().or_else(|_| Id::from_text(text)) {
        assert_eq!(id.to_string().parse(), Ok(id));
        assert_eq!(Id::from_text(id.to_text().as_str()), Ok(id));
    }
    if let Ok(nodes) = text.parse::<Node>().and_then(|node| node.resolve(&Layout::TWITTER)) {
        assert!(nodes.start() <= nodes.end() && *nodes.end() < 1024);
    }
    if let Ok(time) = text.parse::<UnixTime>() {
        assert_eq!(time.to_string().parse(), Ok(time));
    }
    let _ = (text.parse::<Rollback>(), text.parse::<Sequence>(), text.parse::<Config>());
});
