//! `objects`: the org's objects and fields, and what the config's rules make of them.

use console::Alignment::{Left, Right};
use console::style;
use downpour_model::listing::{Entry, RuleCount, Selected};
use serde::Serialize;

use super::Job;
use crate::cli::{List, ListFormat, Status};
use crate::failure::{Exit, Result};
use crate::rows::defused;
use crate::signals::unless_cancelled;
use crate::terminal::output::{Output, print};
use crate::terminal::{grid, log, text};

const CSV_COLUMNS: [&str; 5] = [
    "status",
    "object_name",
    "object_type",
    "field_name",
    "comment",
];

#[derive(Serialize)]
struct Report<'a> {
    objects: Vec<Line<'a>>,
    rules: &'a [RuleCount],
}

#[derive(Serialize)]
struct Line<'a> {
    status: &'static str,
    object_name: &'a str,
    object_type: &'static str,
    field_name: Option<&'a str>,
    comment: &'a str,
    label: &'a str,
    field_type: Option<&'a str>,
}

pub async fn run(job: &Job, flags: &List, output: Output) -> Result<Exit> {
    let engine = job.log_in().await?.engine;
    let listing = async { Ok(engine.objects(flags.mask.as_deref(), flags.fields).await?) };
    let mut listing = unless_cancelled(&job.cancel, listing).await?;
    if let (Some(mask), []) = (&flags.mask, &listing.entries[..]) {
        let mask = text::harmless(mask);
        log::aside(&format!(
            "no object matches `{mask}`; `*` stands for any text, as in '*order*'"
        ));
    }
    if !flags.status.is_empty() {
        let is_wanted = |entry: &Entry| flags.status.contains(&entry.status.into());
        listing.entries.retain(is_wanted);
    }
    let report = Report {
        objects: listing.entries.iter().map(Line::of).collect(),
        rules: &listing.rules,
    };
    if flags.format == ListFormat::Csv && !output.json {
        print(&csv(&listing.entries, flags.raw))?;
        for RuleCount { rule, matched } in report.rules {
            let matched = text::number(*matched as u64);
            log::say(&text::harmless(&format!("rule {rule} matched {matched}")));
        }
        return Ok(Exit::Success);
    }
    output.finish(Exit::Success, &report, || {
        table(&listing.entries, flags.fields) + &rules(report.rules) + &tally(&listing.entries)
    })
}

impl From<Selected> for Status {
    fn from(selected: Selected) -> Self {
        match selected {
            Selected::Included => Self::Included,
            Selected::Excluded => Self::Excluded,
            Selected::Unsupported => Self::Unsupported,
        }
    }
}

impl<'a> Line<'a> {
    fn of(entry: &'a Entry) -> Self {
        Self {
            status: match entry.status {
                Selected::Included => "I",
                Selected::Excluded => "E",
                Selected::Unsupported => "X",
            },
            object_name: &entry.object,
            object_type: if entry.field.is_some() { "F" } else { "O" },
            field_name: entry.field.as_deref(),
            comment: &entry.comment,
            label: &entry.label,
            field_type: entry.kind.as_deref(),
        }
    }
}

pub fn csv(entries: &[Entry], raw: bool) -> String {
    let cells = entries.iter().map(Line::of).map(|line| {
        let field = line.field_name.unwrap_or_default();
        [
            line.status,
            line.object_name,
            line.object_type,
            field,
            line.comment,
        ]
    });
    let guarded = |cell: &str| {
        if raw {
            cell.into()
        } else {
            defused(cell.into())
        }
    };
    let mut csv = csv::Writer::from_writer(Vec::new());
    for record in std::iter::once(CSV_COLUMNS).chain(cells) {
        csv.write_record(record.map(guarded))
            .expect("records have one length");
    }
    String::from_utf8(csv.into_inner().expect("memory takes any write")).expect("cells are text")
}

fn table(entries: &[Entry], with_fields: bool) -> String {
    let headings: &[&str] = match with_fields {
        true => &["Status", "Object", "Field", "Type", "Label", "Comment"],
        false => &["Status", "Object", "Label", "Comment"],
    };
    let line = |entry: &Entry| {
        let status = match entry.status {
            Selected::Included => style("included").green(),
            Selected::Excluded => style("excluded").dim(),
            Selected::Unsupported => style("unsupported").yellow(),
        };
        let mut cells = vec![entry.object.as_str()];
        if with_fields {
            cells.extend([&entry.field, &entry.kind].map(|it| it.as_deref().unwrap_or_default()));
        }
        cells.extend([entry.label.as_str(), &entry.comment]);
        let cells = cells
            .into_iter()
            .map(|cell| text::harmless(cell).into_owned());
        std::iter::once(status.to_string()).chain(cells).collect()
    };
    let headings: Vec<_> = headings.iter().map(|heading| (*heading, Left)).collect();
    grid::render(&headings, &entries.iter().map(line).collect::<Vec<_>>())
}

fn rules(counts: &[RuleCount]) -> String {
    if counts.is_empty() {
        return String::new();
    }
    let line = |count: &RuleCount| {
        let rule = text::harmless(&count.rule).into_owned();
        vec![rule, text::number(count.matched as u64)]
    };
    let rows: Vec<_> = counts.iter().map(line).collect();
    format!(
        "\n{}",
        grid::render(&[("Rule", Left), ("Matched", Right)], &rows)
    )
}

fn tally(entries: &[Entry]) -> String {
    let (fields, objects): (Vec<_>, Vec<_>) = entries.iter().partition(|it| it.field.is_some());
    let sentence = |entries: &[&Entry], noun: &str| {
        let [included, excluded, unsupported] =
            [Status::Included, Status::Excluded, Status::Unsupported].map(|status| {
                let alike = entries.iter().filter(|entry| status == entry.status.into());
                text::number(alike.count() as u64)
            });
        let all = text::counted(entries.len() as u64, noun);
        format!("{all}: {included} included, {excluded} excluded, {unsupported} unsupported\n")
    };
    let of_fields = (!fields.is_empty()).then(|| sentence(&fields, "field"));
    format!(
        "\n{}{}",
        sentence(&objects, "object"),
        of_fields.unwrap_or_default()
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn csv_defuses_a_comment_that_is_a_formula_unless_raw() {
        let entry = Entry {
            status: Selected::Unsupported,
            object: "Feed".into(),
            field: None,
            label: "Feed".into(),
            kind: None,
            comment: "=1+1".into(),
        };
        let lines = [entry];
        assert!(csv(&lines, false).ends_with("\nX,Feed,O,,'=1+1\n"));
        assert!(csv(&lines, true).ends_with("\nX,Feed,O,,=1+1\n"));
    }
}
