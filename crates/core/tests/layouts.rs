use std::time::Duration;

use snowflake_id_core::{Error, Id, Layout, LayoutError, Node, UnixTime};

fn layout(text: &str) -> Layout {
    text.parse().unwrap()
}

fn time(text: &str) -> UnixTime {
    text.parse().unwrap()
}

#[test]
fn published_ids_decode_to_their_published_times_and_fields() {
    let rows: Vec<_> = include_str!("published_ids.tsv").lines().skip(1).collect();
    assert_eq!(rows.len(), 23);
    for row in rows {
        let [name, id, millis, precision, fields, _] = row.split('\t').collect::<Vec<_>>()[..]
        else {
            panic!("{row}");
        };
        let (layout, id) = (layout(name), id.parse::<Id>().unwrap());
        let (decoded, published) =
            (layout.timestamp(id).unwrap().as_millis(), millis.parse::<i64>().unwrap());
        match precision {
            "ms" => assert_eq!(decoded, published, "{row}"),
            "10ms" => assert_eq!(decoded / 10, published / 10, "{row}"),
            "s" => assert_eq!(decoded / 1000, published / 1000, "{row}"),
            "within_100ms" => assert!(decoded.abs_diff(published) <= 100, "{row}"),
            _ => panic!("{row}"),
        }
        for (name, value) in fields.split(';').filter_map(|field| field.split_once('=')) {
            let decoded = match layout.fields().iter().find(|field| field.name() == name) {
                Some(field) => field.value(id),
                None => layout.node(id).unwrap(),
            };
            assert_eq!(decoded.to_string(), value, "{name} of {row}");
        }
    }
}

#[test]
fn the_ids_in_yitters_readme_have_the_ages_that_it_gives() {
    for (id, years) in [("129053495681099", 1), ("387750301904971", 3), ("1292658282840139", 10)] {
        let age =
            Layout::YITTER.timestamp(id.parse().unwrap()).unwrap().since(Layout::YITTER.epoch());
        assert!((age.as_secs() / 86_400).abs_diff(years * 1461 / 4) <= 1, "{id}");
    }
}

#[test]
fn presets_have_their_published_definitions() {
    for (name, definition) in [
        ("hutool", "timestamp:41,datacenter:5,worker:5,sequence:12;epoch=1288834974657"),
        ("discord", "timestamp:42,worker:5,process:5,sequence:12;epoch=2015-01-01"),
        ("instagram", "timestamp:41,shard:13,sequence:10;epoch=1314220021721"),
        ("mastodon", "timestamp:48,sequence:16;epoch=0"),
        ("sonyflake", "timestamp:39,sequence:8,machine:16;epoch=2014-09-01;tick=10ms"),
        ("sonyflake2", "timestamp:39,sequence:8,machine:16;epoch=2025-01-01;tick=10ms"),
        ("pgedge", "timestamp:41,node:10,sequence:12;epoch=2023-01-01"),
        ("snowid", "timestamp:42,node:10,sequence:12;epoch=2024-01-01"),
        ("tsid", "timestamp:42,node:10,sequence:12;epoch=2020-01-01"),
        ("yitter", "timestamp:41,worker:6,sequence:6;epoch=2020-02-20T02:20:02+08:00"),
        ("yitter_csharp", "timestamp:41,worker:6,sequence:6;epoch=2020-02-20T02:20:02.020Z"),
        ("js53", "timestamp:41,node:5,sequence:7;epoch=2020-01-01"),
    ] {
        assert_eq!(layout(name), layout(definition), "{name}");
    }
    assert_eq!(Layout::JS53.max_id().as_u64(), (1 << 53) - 1);
}

#[test]
fn spacing_case_and_date_spelling_do_not_matter() {
    for text in [
        " PGEDGE\r\n",
        "Timestamp : 41 , NODE:10,\n sequence:12, ; Tick = 1 MS ; EPOCH = 2023-01-01 ;",
        "timestamp:41,node:10,sequence:12;epoch=2023-01-01 00:00:00",
        "timestamp:41,node:10,sequence:12;epoch=2023-01-01 00:00:00 UTC",
        "timestamp:41,node:10,sequence:12;epoch=2023-01-01t00:00z",
        "timestamp:41,node:10,sequence:12;epoch=2023-01-01 05:30:00+05:30",
        "timestamp:41,node:10,sequence:12;epoch=2022-12-31 16:00:00-08",
    ] {
        assert_eq!(layout(text), Layout::PGEDGE, "{text}");
    }
}

#[test]
fn bad_layouts_name_their_cause() {
    let long = "x".repeat(100_000);
    for (text, cause) in [
        ("", "the presets are twitter, hutool"),
        ("twiter", "unknown layout \"twiter\""),
        ("timestamp:41;epoch=0", "from 2 to 8 fields, not 1"),
        ("timestamp:41,node:12,sequence:12;epoch=0", "65 bits: the most is 64"),
        ("node:10,timestamp:41,sequence:12;epoch=0", "first field must be timestamp"),
        ("timestamp:1,node:51,sequence:12;epoch=0", "below the sign bit"),
        ("timestamp:41,node:10;epoch=0", "must be called sequence"),
        ("timestamp:41,a:1,a:2,sequence:12;epoch=0", "field a appears twice"),
        ("timestamp:41,node:0,sequence:12;epoch=0", "node has 0 bits: it must have from 1 to 62"),
        ("timestamp:41,node:-1,sequence:12;epoch=0", "\"node:-1\""),
        ("timestamp:41,my node:5,sequence:12;epoch=0", "name of field 2"),
        ("timestamp:41,id:5,sequence:12;epoch=0", "name of field 2"),
        ("timestamp:41,sequence:12", "no epoch"),
        ("timestamp:41,sequence:12;epoch=1288834974", "is it seconds?"),
        ("timestamp:41,sequence:12;epoch=1288834974657000", "is it microseconds?"),
        ("timestamp:41,sequence:12;epoch=01/02/2024", "year-month-day"),
        ("timestamp:41,sequence:12;epoch=2024-01-01T00:00[Asia/Tokyo]", "no offset"),
        ("timestamp:41,sequence:12;epoch=1899-12-31", "1900 to 8999"),
        ("timestamp:41,sequence:12;epoch=0;epoch=0", "once each"),
        ("timestamp:41,sequence:12;epoch=0;tick=10", "with its unit"),
        ("timestamp:41,sequence:12;epoch=0;tick=0", "1 microsecond to 1 day"),
        ("timestamp:41,sequence:12;epoch=0;tick=1500ns", "whole number of microseconds"),
        (&long, "longer than 1024 bytes"),
    ] {
        let message = text.parse::<Layout>().unwrap_err().to_string();
        assert!(message.contains(cause) && message.len() < 300, "{message}");
    }
    let no_sequence =
        Layout::new(&[("timestamp", 41), ("node", 3)], time("0"), Duration::from_millis(1));
    assert_eq!(no_sequence, Err(LayoutError::NoSequence));
}

#[test]
fn oversized_parts_are_errors_that_name_the_field_and_range() {
    let (twitter, now) = (Layout::TWITTER, time("2025-01-01"));
    for node in [1024, -1, 65537] {
        let expected = Error::OutOfRange { field: "node".into(), value: node.into(), max: 1023 };
        assert_eq!(twitter.compose(now, node, 0).unwrap_err(), expected);
        assert_eq!(
            node.to_string().parse::<Node>().unwrap().resolve(&twitter).unwrap_err(),
            expected
        );
    }
    let message = twitter.compose(now, 0, 4096).unwrap_err().to_string();
    assert_eq!(message, "sequence 4096 is out of range: it must be from 0 to 4095");
    assert!(matches!(Layout::JS53.timestamp(Id::MAX), Err(Error::OutOfRange { .. })));
}

#[test]
fn nodes_resolve_by_number_field_or_range() {
    let resolve = |text: &str| text.parse::<Node>()?.resolve(&Layout::TWITTER);
    assert_eq!(resolve(" 7 "), Ok(7..=7));
    assert_eq!(resolve("Worker = 3, datacenter=1"), Ok(35..=35));
    assert_eq!(resolve("1 - 8"), Ok(1..=8));
    for (text, cause) in [
        ("worker=3", "datacenter, worker"),
        ("worker=3,worker=4", "datacenter, worker"),
        ("datacenter=32,worker=0", "datacenter 32 is out of range: it must be from 0 to 31"),
        ("8-1", "ends below its start"),
        ("1-1024", "from 0 to 1023"),
        ("", "expected a number"),
        ("seven", "expected a number"),
    ] {
        assert!(resolve(text).unwrap_err().to_string().contains(cause), "{text}");
    }
}

#[test]
fn a_layout_ends_at_the_sign_bit_and_still_decodes_once_expired() {
    assert_eq!(Layout::DISCORD.expiry().as_millis(), 1_420_070_400_000 + (1 << 41));
    let baidu = layout("timestamp:28,worker:22,sequence:13;epoch=1463673600000;tick=1s");
    assert!(baidu.expiry().to_string().starts_with("2024-11-20"));
    assert_eq!(baidu.timestamp(Id::MAX), Ok(baidu.expiry() - Duration::from_secs(1)));
    let message = baidu.compose(time("2025-01-01"), 0, 0).unwrap_err().to_string();
    assert!(message.contains("2016-05-19") && message.contains("2024-11-20"), "{message}");
}

#[test]
fn field_names_and_timestamp_width_do_not_make_another_generator() {
    let renamed = layout("timestamp:42,node:10,sequence:12;epoch=1288834974657");
    assert_eq!(renamed.key(), Layout::TWITTER.key());
    assert_ne!(Layout::SONYFLAKE.key(), Layout::SONYFLAKE2.key());
    // Stores file marks under this text, so it must never change.
    assert_eq!(renamed.key().to_string(), "e1288834974657000-t1000-b22.12.0");
}
