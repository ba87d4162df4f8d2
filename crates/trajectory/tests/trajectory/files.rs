//! Files as people save them.

use serde_json::{Value, json};
use tacit_trajectory::{Json, read_records};

use crate::fixture::says;

fn record(id: u32) -> Value {
    json!({"id": id, "messages": [says("user", "Zoë\u{2028}🙂"), says("assistant", "Yes?")]})
}

fn pretty(value: &Value) -> String {
    serde_json::to_string_pretty(value).unwrap()
}

#[track_caller]
fn assert_holds(file: impl AsRef<[u8]>, expected: &[&Value]) {
    let values: Vec<_> =
        read_records(file.as_ref()).unwrap().into_iter().map(|record| record.json).collect();
    let expected: Vec<_> =
        expected.iter().map(|value| Json::parse(value.to_string().as_bytes())).collect();
    assert_eq!(values, expected, "{}", String::from_utf8_lossy(file.as_ref()));
}

/// Each record's place, and whether it was read.
fn places(file: impl AsRef<[u8]>) -> Vec<(String, bool)> {
    let records = read_records(file.as_ref()).unwrap();
    records.into_iter().map(|record| (record.place, record.json.is_ok())).collect()
}

#[test]
fn records_are_found_however_they_are_laid_out() {
    let [a, b] = [1, 2].map(record);
    assert_holds(a.to_string(), &[&a]);
    assert_holds(pretty(&a), &[&a]);
    let layouts = [
        format!("{a}\n{b}\n"),
        format!("\n{a}\r\n\r\n{b}"),
        format!("{a}{b}"),
        format!("[{a},{b}]"),
        format!("[{a}]\n[{b}]\n"),
        format!("\u{feff}{a}\n\u{feff}{b}\n"),
        format!("{}\n{}\n", pretty(&a), pretty(&b)),
        pretty(&json!([a, b])).replace('\n', "\r\n"),
    ];
    for layout in layouts {
        assert_holds(layout, &[&a, &b]);
    }
}

#[test]
fn utf16_is_read_in_either_order_with_or_without_a_mark() {
    let [a, b] = [1, 2].map(record);
    for mark in ["", "\u{feff}"] {
        for order in [u16::to_le_bytes, u16::to_be_bytes] {
            let bytes: Vec<_> =
                format!("{mark}{a}\r\n{b}\r\n").encode_utf16().flat_map(order).collect();
            assert_holds(&bytes, &[&a, &b]);
            assert!(
                read_records(&bytes[..bytes.len() - 1]).unwrap_err().to_string().contains("UTF-16")
            );
        }
    }
}

#[test]
fn a_bare_array_of_messages_is_one_record() {
    let messages = &record(1)["messages"];
    assert_holds(pretty(messages), &[messages]);
    assert_holds(format!("{messages}\n{messages}"), &[messages, messages]);
    assert_holds(format!("[{messages}, {messages}]"), &[messages, messages]);
    let with_a_bad_one = json!([{"content": "no role"}, says("user", "Hi")]);
    assert_holds(with_a_bad_one.to_string(), &[&with_a_bad_one]);
}

#[test]
fn messages_one_a_line_are_refused_rather_than_scored_separately() {
    let file = format!("{}\n{}\n", says("user", "Hi"), says("assistant", "Yes?"));
    let message = read_records(file.as_bytes()).unwrap_err().to_string();
    assert!(message.contains("one array"), "{message}");
}

#[test]
fn each_record_says_where_it_is() {
    let a = record(1);
    let read = |place: &str| (place.to_owned(), true);
    assert_eq!(places(format!("[{a},\n{a}]")), ["record 1", "record 2"].map(read));
    assert_eq!(places(format!("\n{a}\n\n[{a}]")), ["line 2", "line 4, record 1"].map(read));
}

#[test]
fn a_broken_line_spoils_only_its_own_record() {
    let whole = record(1).to_string();
    let damages: [&[u8]; 4] =
        [&whole.as_bytes()[..20], b"{\"messages\": [", b"oops", b"\"caf\xe9\""];
    for damage in damages {
        for broken in 0..3 {
            let mut lines = [whole.as_bytes(); 3];
            lines[broken] = damage;
            let file = lines.join(&b'\n');
            let expected = [0, 1, 2].map(|line| (format!("line {}", line + 1), line != broken));
            assert_eq!(places(&file), expected);
            let error = read_records(&file).unwrap().remove(broken).json.unwrap_err().to_string();
            assert!(error.contains(&format!("line {},", broken + 1)), "{error}");
        }
    }
}

#[test]
fn an_indented_file_that_is_cut_anywhere_is_one_error() {
    let file = pretty(&json!([record(1), record(2)]));
    for end in 1..file.len() {
        assert_eq!(
            read_records(&file.as_bytes()[..end]).unwrap_err().code(),
            "invalid_json",
            "{end}"
        );
    }
}

#[test]
fn a_syntax_error_is_placed_by_line_and_column_of_the_file() {
    let cases = [
        ("{\n  \"a\": 1,\n  \"b\": ?\n}", "line 3, column 8"),
        ("\n    {\"a\": ?}", "line 2, column 11"),
    ];
    for (file, place) in cases {
        let message = read_records(file.as_bytes()).unwrap_err().to_string();
        assert!(message.ends_with(place), "{message}");
    }
}

#[test]
fn text_in_another_encoding_is_refused_with_advice() {
    let message =
        read_records(b"[{\"role\": \"user\", \"content\": \"caf\xe9\"}]").unwrap_err().to_string();
    assert!(message.contains("UTF-8"), "{message}");
}

#[test]
fn a_file_with_nothing_in_it_is_an_error() {
    for file in ["", " \r\n", "\u{feff}", "[]", "{}", "null"] {
        assert_eq!(read_records(file.as_bytes()).unwrap_err().code(), "empty_input", "{file:?}");
    }
}
