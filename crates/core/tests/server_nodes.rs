use snowflake_id_core::{Layout, ServerNodes};

const EVENTS: &str = "timestamp:39,region:4,sequence:14,host:6;epoch=2025-01-01;tick=10ms";

#[test]
fn servers_and_the_command_each_have_a_quarter_of_the_nodes() {
    let four_nodes = "timestamp:41,node:2,sequence:12;epoch=2025-01-01".parse().unwrap();
    for (layout, servers, command) in [
        (Layout::TWITTER, 512..=767, 768..=1023),
        (Layout::JS53, 16..=23, 24..=31),
        (Layout::MASTODON, 0..=0, 0..=0),
        (four_nodes, 0..=0, 3..=3),
    ] {
        assert_eq!((layout.server_nodes(), layout.command_nodes()), (servers, command));
    }
}

#[test]
fn an_exception_comes_before_the_general_node() {
    let events: Layout = EVENTS.parse().unwrap();
    for (setting, layout, expected) in [
        ("", Layout::TWITTER, None),
        ("8-15", Layout::JS53, Some(8..=15)),
        ("35; JS53 : 3;", Layout::JS53, Some(3..=3)),
        ("js53: 3; 35", Layout::TWITTER, Some(35..=35)),
        ("js53: 3", Layout::TWITTER, None),
        ("hutool: 4-5", Layout::TWITTER, Some(4..=5)),
        ("35", Layout::MASTODON, None),
        ("35; events: region=1,host=2; unknown: 9", events, Some(66..=66)),
    ] {
        let nodes: ServerNodes = setting.parse().unwrap();
        let find = |name: &str| (name == "events").then_some(events);
        assert_eq!(nodes.resolve(&layout, find).unwrap(), expected, "{setting}");
    }
}

#[test]
fn a_bad_setting_names_its_cause() {
    for (setting, cause) in [
        ("-1", "0 or more"),
        ("9-8", "ends below its start"),
        ("1; 2", "only one part"),
        ("js53: 32", "from 0 to 31"),
        ("js53: 1; JS53: 2", "has a node already"),
        ("35, js53: 3", "before the colon"),
        ("js53:", "expected a number"),
    ] {
        let error = setting.parse::<ServerNodes>().unwrap_err().to_string();
        assert!(error.contains(cause), "{setting}: {error}");
    }
}
