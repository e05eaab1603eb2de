use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use snowflake_id_core::{Id, Layout, Node, UnixTime, parse_duration};

fn layouts() -> impl Strategy<Value = Layout> {
    let ticks = prop_oneof![Just(1000), 1..20_000_u64, 1..=86_400_000_000_u64];
    let epochs = -2_000_000_000_000_000..4_000_000_000_000_000_i64;
    (
        prop::collection::vec(1..=8_u32, 1..=7),
        any::<prop::sample::Index>(),
        0..=40_u32,
        epochs,
        ticks,
    )
        .prop_map(|(widths, sequence, spare, epoch, tick)| {
            let mut names = ["a", "b", "c", "d", "e", "f", "g"];
            names[sequence.index(widths.len())] = "sequence";
            let timestamp = (64 - widths.iter().sum::<u32>()).saturating_sub(spare).clamp(2, 62);
            let fields: Vec<_> = [("timestamp", timestamp)]
                .into_iter()
                .chain(names.into_iter().zip(widths))
                .collect();
            Layout::new(&fields, UnixTime::from_micros(epoch), Duration::from_micros(tick)).unwrap()
        })
}

fn layout_and_id() -> impl Strategy<Value = (Layout, Id)> {
    layouts().prop_flat_map(|layout| (Just(layout), ids(layout.max_id())))
}

fn ids(max: Id) -> impl Strategy<Value = Id> {
    let max = max.as_u64();
    prop_oneof![Just(0), Just(max), 0..=max].prop_map(|id| id.try_into().unwrap())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_printed_layout_parses_to_itself(layout in layouts()) {
        prop_assert_eq!(layout.to_string().parse(), Ok(layout));
        prop_assert_eq!(layout.to_string().to_uppercase().replace(',', " , ").parse(), Ok(layout));
    }

    #[test]
    fn a_damaged_definition_is_an_error_or_a_layout_that_prints_stably(
        layout in layouts(),
        at in any::<prop::sample::Index>(),
        damage in "[ -~é]{0,4}",
    ) {
        let mut text = layout.to_string();
        let at = at.index(text.len());
        text.replace_range(at..=at, &damage);
        if let Ok(parsed) = text.parse::<Layout>() {
            prop_assert_eq!(parsed.to_string().parse(), Ok(parsed));
        }
    }

    #[test]
    fn any_text_is_read_or_refused_briefly(text in "\\PC{0,200}") {
        let errors = [
            text.parse::<Layout>().err(),
            text.parse::<Node>().err(),
            text.parse::<UnixTime>().err(),
            text.parse::<Id>().err(),
            Id::from_text(&text).err(),
            parse_duration("gap", &text).err(),
        ];
        prop_assert!(errors.iter().flatten().all(|error| error.to_string().len() < 1200));
    }

    #[test]
    fn decoding_then_composing_gives_the_id_back((layout, id) in layout_and_id()) {
        let (node, sequence) = (layout.node(id)?, layout.sequence(id)?);
        let late_in_tick = layout.timestamp(id)? + layout.tick() - Duration::from_micros(1);
        prop_assert_eq!(layout.compose(late_in_tick, node as i64, sequence as i64), Ok(id));
    }

    #[test]
    fn the_node_is_the_node_fields_joined((layout, id) in layout_and_id()) {
        let fields = layout.fields()[1..].iter().filter(|field| field.name() != "sequence");
        let by_field = Node::Fields(fields.map(|f| (f.name().to_owned(), f.value(id) as i64)).collect());
        let node = layout.node(id)?;
        prop_assert_eq!(by_field.resolve(&layout), Ok(node..=node));
    }

    #[test]
    fn bounds_select_exactly_the_ids_of_a_time_range(
        (layout, id) in layout_and_id(),
        offset in prop_oneof![-3000..3000_i64, -100_000_000_000..100_000_000_000_i64, any::<i64>()],
    ) {
        let minted = layout.timestamp(id)?;
        let at = UnixTime::from_micros(minted.as_micros().saturating_add(offset));
        prop_assert_eq!(id.as_i64() <= layout.upper_bound(at), minted <= at);
        // No generator mints the very last ID, so that a bigint can lie above all that are minted.
        if id != Id::MAX {
            prop_assert_eq!(id.as_i64() >= layout.lower_bound(at), minted + layout.tick() > at);
        }
    }

    #[test]
    fn text_keeps_value_and_order(a in ids(Id::MAX), b in ids(Id::MAX), shift in 0..63) {
        let b = Id::try_from(a.as_u64() ^ b.as_u64() >> shift)?;
        prop_assert_eq!(Id::from_text(&a.to_text().as_str().to_lowercase()), Ok(a));
        prop_assert_eq!(a.to_text().as_str().cmp(b.to_text().as_str()), a.cmp(&b));
    }
}
