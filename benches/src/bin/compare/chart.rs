//! The README's chart.

use crate::samples::Samples;
use crate::sql;

const LABEL_WIDTH: f64 = 180.0;
const BAR_WIDTH: f64 = 490.0;
const ROW_HEIGHT: usize = 24;

const GENERATORS: [(&str, &str); 4] = [
    (sql::NEXT, "snowflake_next()"),
    (sql::CACHED, "nextval, CACHE 10000"),
    (sql::NEXTVAL, "nextval"),
    (sql::UUID, "uuidv7()"),
];
const WORKS: [&str; 2] = [sql::TRANSACTION, sql::BURST];

pub(crate) fn draw(samples: &Samples) -> String {
    let (mut body, mut y) = (String::new(), 0);
    for work in WORKS {
        y += ROW_HEIGHT + 8;
        body += &format!(
            "<text x='16' y='{y}' font-weight='bold'>Nanoseconds for {work} (less is better)</text>\n"
        );
        let bars =
            GENERATORS.map(|(name, label)| (format!("{work}, {name}"), label, name == sql::NEXT));
        let bars = bars.iter().filter(|(name, ..)| samples.has(name));
        let longest = bars.clone().map(|(name, ..)| samples.median(name)).fold(0.0, f64::max);
        for (name, label, is_ours) in bars {
            y += ROW_HEIGHT;
            let nanos = samples.median(name);
            let (length, colour) =
                (BAR_WIDTH * nanos / longest, if *is_ours { "#1f6feb" } else { "#9aa4af" });
            body += &format!(
                "<text x='{}' y='{y}' text-anchor='end'>{label}</text>\
                 <rect x='{LABEL_WIDTH}' y='{}' width='{length:.1}' height='16' fill='{colour}'/>\
                 <text x='{:.1}' y='{y}'>{nanos:.1}</text>\n",
                LABEL_WIDTH - 8.0,
                y - 13,
                LABEL_WIDTH + length + 6.0,
            );
        }
    }
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='740' height='{}' font-family='sans-serif' font-size='13'>\n\
         <rect width='100%' height='100%' fill='white'/>\n{body}</svg>\n",
        y + ROW_HEIGHT
    )
}
