use downpour_extract::{CsvDecoder, decode_json};
use downpour_model::values::ValueErrorKind;
use serde_json::json;

use crate::{column, decode_csv, projection};

const ID: &str = "001000000000001AAA";

#[test]
fn every_type_gives_the_same_value_from_json_and_from_csv() {
    // Type, as REST sends it, as Bulk sends it, and what it means.
    let cases = [
        ("string", r#""00720""#, "00720", Some("00720")),
        ("string", r#""null""#, "null", Some("null")),
        ("string", r#""""#, "", None),
        (
            "textarea",
            r#""a\u0000\r\n\"b\"\\""#,
            "a\0\r\n\"\"b\"\"\\",
            Some("a\0\r\n\"b\"\\"),
        ),
        ("multipicklist", r#""a;b""#, "a;b", Some("a;b")),
        ("boolean", "false", "false", Some("false")),
        ("boolean", "null", "", None),
        ("int", "47", "47.0", Some("47")),
        (
            "long",
            "9007199254740993",
            "9.007199254740993E15",
            Some("9007199254740993"),
        ),
        (
            "currency",
            "9999999999999999.99",
            "9.99999999999999999E15",
            Some("9999999999999999.99"),
        ),
        ("percent", "0.0001", "1.0E-4", Some("0.0001")),
        ("double", "90000000.0", "9.0E7", Some("90000000")),
        ("date", r#""1699-12-31""#, "1699-12-31", Some("1699-12-31")),
        (
            "datetime",
            r#""4000-12-31T00:00:00.000+0000""#,
            "4000-12-31T00:00:00.000Z",
            Some("4000-12-31T00:00:00Z"),
        ),
        (
            "time",
            r#""13:05:30.250Z""#,
            "13:05:30.250Z",
            Some("13:05:30.250Z"),
        ),
        ("anyType", "12.50", "12.50", Some("12.50")),
        ("anyType", "true", "true", Some("true")),
        (
            "anyType",
            r#""2025-12-16T13:05:30.000+0000""#,
            "2025-12-16T13:05:30.000Z",
            Some("2025-12-16T13:05:30.000Z"),
        ),
    ];
    for (kind, json, csv, meaning) in cases {
        let projection = projection(&[("F", kind)]);
        let records = format!(r#"[{{"attributes":{{"type":"T"}},"Id":"{ID}","F":{json}}}]"#);
        let page = format!("\"Id\",\"F\"\n\"{ID}\",\"{csv}\"\n");

        let by_rest = decode_json(&projection, [records.as_str()]).unwrap();
        let by_bulk = decode_csv(&projection, [page.as_bytes()]).unwrap();

        assert_eq!(
            column(&by_rest, "F"),
            [meaning.map(String::from)],
            "{kind} {json}"
        );
        assert_eq!(by_rest.values, by_bulk.values, "{kind} {json}");
        assert_eq!(
            (by_rest.value_errors, by_bulk.value_errors),
            (vec![], vec![])
        );
    }
}

#[test]
fn nested_and_unknown_values_are_kept_as_json() {
    let projection = projection(&[("A", "complexvalue"), ("B", "floatarray"), ("C", "json")]);
    let records = format!(r#"[{{"Id":"{ID}","A":{{"n":1.10}},"B":[1.0E-4],"C":"text"}}]"#);

    let rows = decode_json(&projection, [records.as_str()]).unwrap();

    let stored = ["A", "B", "C"].map(|name| column(&rows, name).remove(0).unwrap());
    assert_eq!(stored, [r#"{"n":1.10}"#, "[1.0E-4]", r#""text""#]);
}

#[test]
fn random_text_survives_any_cut_into_pieces_and_either_line_end() {
    let projection = projection(&[("A", "textarea"), ("B", "string")]);
    let alphabet = [
        'a', '"', ',', '\n', '\r', '\\', '\0', 'é', '😀', ' ', '\u{feff}',
    ];
    let mut random = fastrand::Rng::with_seed(4);
    for _ in 0..300 {
        let mut text = || -> String {
            (0..random.usize(..12))
                .map(|_| random.choice(alphabet).unwrap())
                .collect()
        };
        let texts: Vec<[String; 2]> = (0..5).map(|_| [text(), text()]).collect();
        let mut writer = csv::WriterBuilder::new()
            .quote_style(
                random
                    .choice([csv::QuoteStyle::Always, csv::QuoteStyle::Necessary])
                    .unwrap(),
            )
            .terminator(
                random
                    .choice([csv::Terminator::CRLF, csv::Terminator::Any(b'\n')])
                    .unwrap(),
            )
            .from_writer(Vec::new());
        writer.write_record(["b", "ID", "a"]).unwrap();
        texts
            .iter()
            .for_each(|[a, b]| writer.write_record([b, ID, a]).unwrap());
        let page = writer.into_inner().unwrap();
        let records: Vec<_> = texts
            .iter()
            .map(|[a, b]| json!({"b": b, "Id": ID, "A": a}))
            .collect();

        let by_bulk = decode_csv(&projection, page.chunks(random.usize(1..40))).unwrap();
        let by_rest = decode_json(&projection, [json!(records).to_string().as_str()]).unwrap();

        for (at, name) in ["A", "B"].into_iter().enumerate() {
            let sent = texts
                .iter()
                .map(|row| Some(row[at].clone()).filter(|text| !text.is_empty()));
            assert_eq!(column(&by_bulk, name), sent.collect::<Vec<_>>());
        }
        assert_eq!(by_rest.values, by_bulk.values);
    }
}

#[test]
fn a_page_cut_anywhere_never_yields_a_partial_row() {
    let projection = projection(&[("A", "textarea")]);
    let page = format!("\"Id\",\"A\"\n\"{ID}\",\"one\"\"\ntwo\"\n\"{ID}\",\"one\"\"\ntwo\"\n");
    let mut clean_cuts = 0;
    for length in 0..=page.len() {
        if let Ok(rows) = decode_csv(&projection, [&page.as_bytes()[..length]]) {
            assert!(
                column(&rows, "A")
                    .iter()
                    .all(|text| text.as_deref() == Some("one\"\ntwo"))
            );
            clean_cuts += 1;
        }
    }
    // Before the header, and after each of the three lines.
    assert_eq!(clean_cuts, 4);
}

#[test]
fn a_value_that_does_not_fit_costs_only_itself() {
    let projection = projection(&[("N", "currency"), ("D", "date"), ("T", "string")]);
    let mut page = format!("N,D,T,Id\n1.0E30,soon,caf?,{ID}\n").into_bytes();
    page.iter_mut()
        .filter(|byte| **byte == b'?')
        .for_each(|byte| *byte = 0xe9);

    let rows = decode_csv(&projection, [&page[..]]).unwrap();

    assert_eq!(
        ["N", "D", "T"].map(|name| column(&rows, name)),
        [[None], [None], [None]]
    );
    let value_errors: Vec<_> = rows
        .value_errors
        .iter()
        .map(|r| (r.id.as_str(), &*r.field, &*r.value, r.reason.clone()))
        .collect();
    assert_eq!(
        value_errors,
        [
            (ID, "N", "1.0E30", ValueErrorKind::OutOfRange),
            (ID, "D", "soon", ValueErrorKind::Not("a date")),
            (ID, "T", "caf\u{fffd}", ValueErrorKind::Not("valid Unicode")),
        ]
    );
}

#[test]
fn half_an_emoji_costs_only_its_field() {
    let records = format!(r#"[{{"Id":"{ID}","T":"cut \ud83d"}}]"#);

    let rows = decode_json(&projection(&[("T", "string")]), [records.as_str()]).unwrap();

    assert_eq!(column(&rows, "T"), [None]);
    assert_eq!(rows.value_errors[0].value, r"cut \ud83d");
}

#[test]
fn records_that_are_not_what_was_asked_for_are_refused() {
    let projection = projection(&[("A", "string")]);
    for (page, cause) in [
        ("Id,B\n".to_owned(), "header"),
        ("Id,Id\n".to_owned(), "header"),
        (format!("Id,A\n{ID}\n"), "2 values"),
        (format!("Id,A\n{ID},a,b,c\n"), "2 values"),
        ("Id,A\n,a\n".to_owned(), "no valid Id"),
        (
            "Id,A\n000000000000000AAA,a\n".to_owned(),
            "no Ids of their own",
        ),
    ] {
        let error = decode_csv(&projection, [page.as_bytes()]).unwrap_err();
        assert!(error.to_string().contains(cause), "{page}: {error}");
    }
    let error = decode_json(&projection, [format!(r#"[{{"Id":"{ID}"}}]"#).as_str()]).unwrap_err();
    assert!(error.to_string().contains("lacks `A`"), "{error}");
}

#[test]
fn a_large_page_comes_in_bounded_batches_and_an_endless_row_is_refused() {
    let mut decoder = CsvDecoder::new(projection(&[("A", "textarea")]));
    decoder.push(b"Id,A\n").unwrap();
    let row = format!("{ID},\"{}\"\n", "x".repeat(131_072));
    let batches: Vec<_> = (0..120)
        .filter_map(|_| decoder.push(row.as_bytes()).unwrap())
        .collect();
    assert_eq!(batches.len(), 3);
    assert!(
        batches
            .iter()
            .all(|batch| batch.values.get_array_memory_size() < 16 << 20)
    );

    let endless = vec![b'x'; 1 << 20];
    let error = (0..70).find_map(|_| decoder.push(&endless).err()).unwrap();
    assert!(error.to_string().contains("16 MiB"));
}
