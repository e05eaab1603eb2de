//! Comparing what `psql` printed with what a page shows.

use regex::Regex;

/// Whether `shown` allows `printed`. A wildcard never stands for an error.
pub(crate) fn matches(shown: Option<&str>, printed: &str) -> bool {
    let errors = |text: &str| {
        let is_error = |line: &&str| line.starts_with("ERROR:") || line.starts_with("error:");
        text.lines().filter(is_error).count()
    };
    let Some(shown) = shown else { return errors(printed) == 0 };
    let line_pattern = |line: String| match line.as_str() {
        "...\n" => "(?:.*\n)*".to_owned(),
        _ => line.split("...").map(regex::escape).collect::<Vec<_>>().join(".*"),
    };
    let pattern: String = lines(shown).map(line_pattern).collect();
    errors(shown) == errors(printed)
        && Regex::new(&format!("^{pattern}$")).unwrap().is_match(&String::from_iter(lines(printed)))
}

/// Without padding and rules, whose width follows the values.
fn lines(text: &str) -> impl Iterator<Item = String> {
    let has_content = |line: &&str| !line.trim().chars().all(|c| "-+".contains(c));
    let squeeze = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ") + "\n";
    text.lines().filter(has_content).map(squeeze)
}

#[test]
fn wildcards_cover_values_and_lines_but_nothing_more() {
    let printed = " id  | n\n-----+---\n 123 | 1\n 456 | 2\n(2 rows)\n\n";
    for shown in ["id | n\n--+--\n... | 1\n... | 2\n(2 rows)", "...\n456 | 2\n..."] {
        assert!(matches(Some(shown), printed), "{shown}");
    }
    for shown in ["id | n\n... | 2\n(2 rows)", "id | n\n123 | 1", "...\n45 | 2\n...", ""] {
        assert!(!matches(Some(shown), printed), "{shown}");
    }
}
