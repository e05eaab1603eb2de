use fpe::ff1::{FF1, FlexibleNumeralString};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use snowflake_id_backends::{Id, Layout, Scrambler};

fn with_bits(bits: u32) -> Layout {
    format!("timestamp:{},sequence:12;epoch=0;tick=1us", bits - 12).parse().unwrap()
}

/// FF1 on the library's own general numeral strings.
fn reference(key: &[u8], value: u64, bits: u32) -> u64 {
    let digits: Vec<_> = (0..bits).rev().map(|bit| (value >> bit & 1) as u16).collect();
    let digits = FlexibleNumeralString::from(digits);
    let encrypted = match key.len() {
        16 => FF1::<aes::Aes128>::new(key, 2).unwrap().encrypt(&[], &digits),
        24 => FF1::<aes::Aes192>::new(key, 2).unwrap().encrypt(&[], &digits),
        _ => FF1::<aes::Aes256>::new(key, 2).unwrap().encrypt(&[], &digits),
    };
    let digits: Vec<u16> = encrypted.unwrap().into();
    digits.iter().fold(0, |value, digit| value << 1 | u64::from(*digit))
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn it_is_standard_ff1(key: [u8; 32], length in 2..=4_usize, value: u64, bits in 20..=63_u32) {
        let (key, id) = (&key[..length * 8], Id::try_from(value >> (64 - bits))?);
        let scrambled = Scrambler::new(key, &with_bits(bits))?.scramble(id)?;
        prop_assert_eq!(scrambled.as_u64(), reference(key, id.as_u64(), bits));
    }

    #[test]
    fn it_stays_in_the_layout_and_comes_back(key: [u8; 32], length in 2..=4_usize, value: u64, which in 0..=Layout::PRESETS.len()) {
        let cut_off_at_9999 = "timestamp:51,sequence:12;epoch=0".parse()?;
        let layout = Layout::PRESETS.get(which).map_or(cut_off_at_9999, |(_, layout)| *layout);
        let scrambler = Scrambler::new(&key[..length * 8], &layout)?;
        let id = Id::try_from(value % (layout.max_id().as_u64() + 1))?;
        let scrambled = scrambler.scramble(id)?;
        prop_assert!(scrambled <= layout.max_id());
        prop_assert_eq!(scrambler.unscramble(scrambled)?, id);
    }
}

#[test]
fn bad_keys_layouts_and_ids_are_refused_without_showing_the_key() {
    let message = Scrambler::new(b"hunter2", &Layout::TWITTER).err().unwrap().to_string();
    assert!(message.contains("16, 24 or 32 bytes long, not 7") && !message.contains("hunter2"));
    assert!(Scrambler::new(&[0; 16], &with_bits(19)).is_err());
    assert!(Scrambler::new(&[0; 16], &Layout::JS53).unwrap().scramble(Id::MAX).is_err());
}
