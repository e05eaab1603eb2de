use snowflake_id_core::Id;

#[test]
fn the_text_form_round_trips_and_sorts() {
    let texts = ["0000000000000", "000000000000Z", "0000000000010", "7ZZZZZZZZZZZZ"];
    assert!(texts.is_sorted());
    for (number, text) in [0, 31, 32, i64::MAX].into_iter().zip(texts) {
        let id = Id::try_from(number).unwrap();
        assert_eq!(id.to_text().as_str(), text);
        assert_eq!(Id::from_text(text), Ok(id));
    }
    assert_eq!(Id::from_text(" oOoOoOoOoOilz\r\n"), Id::from_text("000000000011Z"));
    assert_eq!(Id::from_text("0SR44SHBYCMSN"), "927887536421229365".parse(), "as TSID writes it");
    assert_eq!(Id::from_text("7-ZZZZ-zzzz--ZZZZ\n"), Ok(Id::MAX));
}

#[test]
fn bad_text_names_its_cause() {
    for (text, cause) in [
        ("", "13 characters, not 0"),
        ("175928847299117063", "13 characters, not 18"),
        ("0000-0000-000", "13 characters, not 11"),
        ("000000000000U", "'U' is not"),
        ("00000000000é", "'é' is not"),
        ("8000000000000", "above the largest ID"),
    ] {
        assert!(Id::from_text(text).unwrap_err().to_string().contains(cause), "{text}");
    }
}

#[test]
fn numbers_outside_a_positive_bigint_are_refused() {
    assert!(Id::try_from(-1_i64).is_err());
    assert!(Id::try_from(1_u64 << 63).is_err());
    for (text, cause) in [
        ("-5", "from 0 to 9223372036854775807"),
        ("9223372036854775808", "from 0 to 9223372036854775807"),
        ("1.75929E+17", "scientific notation"),
        ("12a", "decimal digits"),
        ("", "decimal digits"),
    ] {
        assert!(text.parse::<Id>().unwrap_err().to_string().contains(cause), "{text}");
    }
}

#[cfg(feature = "serde")]
#[test]
fn json_carries_an_id_as_a_string_and_reads_either_form() {
    let id: Id = "175928847299117063".parse().unwrap();
    assert_eq!(serde_json::to_string(&id).unwrap(), "\"175928847299117063\"");
    for json in ["\"175928847299117063\"", "175928847299117063"] {
        assert_eq!(serde_json::from_str::<Id>(json).unwrap(), id);
    }
    for json in ["1.75928847299117e17", "-1", "\"x\""] {
        assert!(serde_json::from_str::<Id>(json).is_err(), "{json}");
    }
}
