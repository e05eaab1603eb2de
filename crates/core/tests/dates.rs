use snowflake_id_core::{Layout, UnixTime};

const FEBRUARY_3: i64 = 1_580_688_000_000;

#[test]
fn the_usual_spellings_are_one_instant_and_one_epoch() {
    for text in [
        "2020-02-03",
        "2020-02-03Z",
        "20200203",
        "2020-2-3",
        "2020/02/03",
        "2020.2.3 0:00",
        "2020年2月3日 08:00:00 +08:00",
        "2020-02-03 08:00:00 +08:00",
        "2020-02-03 05:30:00.000 +0530",
        "2020-02-03T08:00 +08",
        "2020-02-03\u{a0}00:00:00 Z",
        "2020-02-03 08:00:00 +0800 CST",
        "2020-02-03 00:00:00 +0000 UTC",
        "Feb 3, 2020",
        "february 3 2020 12:00 am",
        "Feb 2, 2020, 4:00:00 PM -08:00",
        "3 February 2020",
        "03-Feb-2020",
        "Monday, February 3, 2020",
        "Mon, 03 Feb 2020 00:00:00 GMT",
        "Mon Feb  3 00:00:00 UTC 2020",
        "Mon Feb 03 01:00:00 +0100 2020",
        "02/02/2020 23:00 -01",
    ] {
        assert_eq!(text.parse(), Ok(UnixTime::from_millis(FEBRUARY_3)), "{text}");
        let layout: Layout = format!("timestamp:41,sequence:12;epoch={text}").parse().unwrap();
        assert_eq!(layout.epoch().as_millis(), FEBRUARY_3);
    }
    for text in ["25.12.2020", "12/25/2020"] {
        assert_eq!(text.parse::<UnixTime>(), "2020-12-25".parse());
    }
    let last = UnixTime::from_millis(253_402_300_799_999);
    assert_eq!("9999-12-31 23:59:59.999".parse(), Ok(last));
}

#[test]
fn what_could_mean_another_instant_is_refused() {
    for (text, cause) in [
        ("03/02/2020", "either way round"),
        ("3.2.2020 12:00", "either way round"),
        ("20-02-03", "four-digit year"),
        ("3 Feb 20", "four-digit year"),
        ("Feb 2020", "not a date"),
        ("2020-12", "not a date"),
        ("2020-02-30", "not a date"),
        ("Tue, 03 Feb 2020", "not a date"),
        ("2020-02-03 12:00 0800", "not a date"),
        ("2020-02-03 25:00", "time of day"),
        ("2020-02-03 08:00 CST", "no offset"),
        ("2020-02-03 08:00 Asia/Shanghai", "no offset"),
        // East of Greenwich to most people, and west of it to PostgreSQL.
        ("2020-02-03 08:00 UTC+8", "no offset"),
        ("20200203080000", "or milliseconds"),
    ] {
        let message = text.parse::<UnixTime>().expect_err(text).to_string();
        assert!(message.contains(cause), "{message}");
    }
}
