//! Tests the whole way from bytes to JSON.

use std::ops::ControlFlow;

use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::finding::Code;

fn parse(text: &str) -> impl Iterator<Item = Result<Document, Error>> {
    parts(text).filter_map(|part| part.parse(Scalars::Typed).transpose())
}

fn all(text: &str) -> Vec<Value> {
    parse(text)
        .map(|document| document.unwrap().json.to_value())
        .collect()
}

fn failure(text: &str) -> (Code, usize) {
    let error = parse(text).find_map(Result::err).expect("an error");
    (error.code, error.at.line)
}

fn only_part(text: &str) -> Part<'_> {
    parts(text).last().unwrap()
}

#[test]
fn scalars_mean_what_they_mean_to_kubernetes() {
    let text = "[yes, Off, n, ~, 010, 0o10, 0x1F, -0b11, 1_000, 089, 1:30, 1.10, 1.0, 1e3, .5, 2001-01-01, '1', !!str 2, 1e999, 18446744073709551615, -, +inf]";
    let json = r#"[true,false,false,null,8,8,31,-3,1000,89,"1:30",1.1,1,1000,0.5,"2001-01-01","1","2","1e999",18446744073709551615,"-","+inf"]"#;
    assert_eq!(
        only_part(&text.replace(" -,", " '-',"))
            .to_json(Scalars::Typed)
            .unwrap()
            .unwrap(),
        json
    );
    assert_eq!(all("on: 1\n2: x"), [json!({"true": 1, "2": "x"})]);
    assert_eq!(
        only_part("a: 4.10\nb: no")
            .to_json(Scalars::Text)
            .unwrap()
            .unwrap(),
        r#"{"a":"4.10","b":"no"}"#
    );
    for bad in [
        "a: .inf",
        "a: .nan",
        "~: 1",
        "[a]: 1",
        "a: {{ b }}",
        "a: &x [*x]",
        "<<: 1",
    ] {
        assert_eq!(failure(bad), (Code::Syntax, 1), "{bad}");
    }
}

#[test]
fn the_last_duplicate_wins_and_merges_apply_in_place() {
    assert_eq!(
        only_part("a: 1\nb: 2\na: 3")
            .to_json(Scalars::Typed)
            .unwrap()
            .unwrap(),
        r#"{"a":3,"b":2}"#
    );
    let merged = all(
        "x: &x {a: 1, b: 1}\nz: &z {b: 2, c: 2}\nm: {a: 0, <<: [*x, *z], c: 3}\ne: {<<: {}, k: 1}\nq: {'<<': 1}",
    );
    assert_eq!(merged[0]["m"], json!({"a": 1, "b": 1, "c": 3}));
    assert_eq!(merged[0]["e"], json!({"k": 1}));
    assert_eq!(merged[0]["q"], json!({"<<": 1}));
}

#[test]
fn files_as_people_save_them_read_the_same() {
    let utf16: Vec<u8> = "\u{feff}a: 1\r\n---\r\nb: é\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for text in [
        &*decode(&utf16).unwrap(),
        "\u{feff}# licence\n\n---\na: 1\n--- # next\n---\nb: \"é\"#note\n...\n",
        "%YAML 1.1\n---\na: 1\r---\rb: é\r",
        "\u{feff}{\n\t\"a\": 1\n}{\"b\": \"\\u00e9\"}",
        "{\"a\": 1}\n---\n{b: é}\n---",
    ] {
        assert_eq!(all(text), [json!({"a": 1}), json!({"b": "é"})], "{text:?}");
    }
}

#[test]
fn a_stream_is_decoded_as_a_whole_file_is() {
    let text = "a: é😀\n---\nb: 2\n";
    let marked = format!("\u{feff}{text}");
    let utf16 = |unit: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(unit).collect();
    let encodings: [Vec<u8>; 4] = [
        text.into(),
        marked.clone().into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ];
    for bytes in encodings {
        assert_eq!(decode(&bytes).unwrap(), text);
        let mut streamed = String::new();
        let collect = |part: Part| {
            streamed += part.text;
            ControlFlow::Continue(())
        };
        stream(bytes.as_slice(), collect).unwrap();
        assert_eq!(streamed, text);
    }
    assert_eq!(decode(b"\xff\xfe").unwrap(), "");
}

#[test]
fn a_byte_that_is_not_utf8_is_never_replaced_in_silence() {
    for bytes in [&b"a: 1\nb: \xe9"[..], b"\xef\xbb\xbfa: 1\nb: \xe9"] {
        assert_eq!(decode(bytes).unwrap_err().at.line, 2);
        let streamed = stream(bytes, |_| ControlFlow::Continue(()));
        assert_eq!(streamed.unwrap_err().at.line, 2);
    }
}

#[test]
fn an_error_after_a_line_separator_keeps_its_line() {
    assert_eq!(failure("d: \"a b\"\nk: 1\n[a]: 2\n"), (Code::Syntax, 3));
    assert_eq!(
        failure("d: \"a\u{2028}b\"\nk: 1\n[a]: 2\n"),
        (Code::Syntax, 3)
    );
}

/// Each value is what opm made of that text. `~` stands for U+2028.
#[test]
fn yaml_is_read_as_go_reads_it() {
    for (text, value) in [
        ("v: |\n  text", "text\n"),
        ("v: >\n  text", "text\n"),
        ("v: |-\n  text", "text"),
        ("v: |\n  a~  b\n", "a~b\n"),
        ("v: |\n  a~    b\n", "a~  b\n"),
        ("v: |\n  a~\n  b\n", "a~\nb\n"),
        ("v: |\n  a~w: 1\n", "a~"),
        ("v: |-\n  a~\nw: 1\n", "a"),
        ("v: |\n  a\n~  b\n", "a\n~b\n"),
        ("v: |\n  ~  x\n", "~x\n"),
        ("v: |-\n  x~  ~\n", "x"),
        ("v: >\n  x\n  ~  \nw: 1\n", "x\n"),
        ("v: >\n  a~  b\n  c\n", "a~b c\n"),
        ("v: >\n  a\n~  b\n", "a~b\n"),
        ("v: \"a ~  b\"\n", "a~b"),
        ("v: \"a~\n  b\"\n", "a~\nb"),
        ("v: \"a\\~  b\"\n", "ab"),
        ("v: 'a \u{2029}  b'\n", "a\u{2029}b"),
        ("v: a ~ b\n", "a~b"),
        ("v: a~\nw: 1\n", "a"),
        ("# c~v: a\n", "a"),
        ("v: 'a \u{85}  b'\n", "a b"),
        ("v: |\n  a\u{85}  b\n", "a\nb\n"),
        ("k: &a v\n*a: b\n", "b"),
        ("k: &a v\n<<:\n  *a: b\n  w: c\n", "b"),
        (
            "k: &a v\nl:\n- *a:\n    x: 1\n  y: 2\n- z: 3\n  *a: |\n    text\n<<: {*a: b}\n",
            "b",
        ),
        ("v: a\n...\n%YAML 1.1\n---\nw: b\n", "a"),
        ("v: a\n%YAML 1.1\n---\nw: b\n", "a"),
        (
            r#"{"v": "\ud83d \ude00\ud83d\ude00 \\ud83d"}"#,
            "\u{fffd} \u{fffd}😀 \\ud83d",
        ),
    ] {
        let text = text.replace('~', "\u{2028}");
        let value = value.replace('~', "\u{2028}");
        assert_eq!(all(&text)[0]["v"], value, "{text:?}");
    }
    let error = parse("v: |\n  a\u{2028}b\n").find_map(Result::err).unwrap();
    assert!(error.message.contains("U+2028"), "{error}");
    assert_eq!(
        parse_embedded("v: |\n  text")
            .next()
            .unwrap()
            .unwrap()
            .json
            .text(),
        r#"{"v":"text"}"#
    );
}

#[test]
fn what_parses_but_is_lost_is_noted_with_its_line() {
    use oddity::Kind::*;
    let oddities = |text: &str| -> Vec<_> {
        let all = parse(text).flat_map(|document| document.unwrap().oddities);
        all.map(|oddity| (oddity.kind, oddity.key, oddity.at.line))
            .collect()
    };
    assert_eq!(
        oddities("kind: A\nname: a\nkind: A\nname: b\n"),
        [(JoinedDocuments, "kind".into(), 3)]
    );
    assert_eq!(
        oddities("list:\n- kind: 1\n  kind: 2\n"),
        [(RepeatedKey, "kind".into(), 3)]
    );
    assert_eq!(
        oddities("a:\n\u{a0} b: 1\n"),
        [(InvisibleInKey, "\u{a0} b".into(), 2)]
    );
    assert_eq!(
        oddities("{\"a\": {\n\"b\u{200b}\": 1}}"),
        [(InvisibleInKey, "b\u{200b}".into(), 2)]
    );
    assert_eq!(
        oddities("kind: A\nkind: A\nb: &b {x: 1}\nc: {x: 2, <<: *b}\nd: \"no\u{a0}key\\\": x\""),
        []
    );
}

#[test]
fn errors_name_their_line() {
    assert_eq!(failure("a: 1\n---\nb: 1\nc: d: e\n"), (Code::Syntax, 4));
    assert_eq!(
        failure("{\"a\": 1}\n{\n\"b\": 1\n\"c\": 2}"),
        (Code::Syntax, 4)
    );
    assert_eq!(failure("a: 1\nb: 2\n\0\0\0"), (Code::Syntax, 3));
    assert_ne!(all("{\"a\": 1 2}"), [json!({"a": 12})]);
}

#[test]
fn nesting_is_limited() {
    let nested = |depth: usize| {
        format!(
            "{{\"a\":{}{}}}",
            "[".repeat(depth - 1),
            "]".repeat(depth - 1)
        )
    };
    for prefix in ["", "--- "] {
        assert!(all(&format!("{prefix}{}", nested(MAX_DEPTH)))[0]["a"].is_array());
        for depth in [MAX_DEPTH + 1, 100_000] {
            assert_eq!(
                failure(&format!("{prefix}{}", nested(depth))).0,
                Code::LimitExceeded
            );
        }
    }
    let by_alias: String = (1..=MAX_DEPTH)
        .map(|i| format!("a{i}: &a{i} [*a{}]\n", i - 1))
        .collect();
    assert_eq!(
        failure(&format!("a0: &a0 x\n{by_alias}")).0,
        Code::LimitExceeded
    );
}

#[test]
fn alias_expansion_is_limited() {
    let copies = |count: usize| {
        format!(
            "a: &a {}\nb: [{}]",
            "x".repeat((1 << 16) - 2),
            "*a,".repeat(count)
        )
    };
    let most = (MAX_ALIAS_BYTES >> 16) - 1;
    assert_eq!(all(&copies(most))[0]["b"].as_array().unwrap().len(), most);
    assert_eq!(failure(&copies(most + 1)), (Code::LimitExceeded, 2));
}

#[test]
fn pointers_lead_to_lines() {
    let part = only_part("x: 1\n---\nmeta:\n  a/b: né\nlist:\n- k: 1\n- k: 2\n");
    let found = locate(part, &["/list/1/k", "/meta/a~1b", "/meta/absent", ""]);
    let marked: Vec<(usize, &str)> = found
        .iter()
        .map(|at| (at.line, &at.text[at.mark.clone()]))
        .collect();
    assert_eq!(marked, [(7, "2"), (4, "né"), (3, "meta"), (3, "meta:")]);
    assert_eq!(
        locate(only_part("{\"a\": 1}\n{\n\t\"b\": [\n\t\t7]}"), &["/b/0"])[0].line,
        4
    );
}

#[test]
fn peeking_agrees_with_parsing() {
    for text in [
        "kind: A\nname: '4.10' # c",
        "{\"name\": \"4.10\", \"Kind\": \"A\", \"x\": ]",
        "  kind: A\n  name: 4.10",
        "b: &b {kind: A}\n<<: *b\nname: >-\n  4.10",
        "kind: A\nname: 4.10\nc: d: e",
    ] {
        assert_eq!(
            peek(only_part(text), ["kind", "name"]),
            [Some("A".into()), Some("4.10".into())],
            "{text}"
        );
    }
}

fn any_value() -> impl Strategy<Value = Value> {
    // The prefix keeps clear of the words and numbers that only YAML 1.1 gives a meaning.
    let text = "s[ -~é日\n\t]{0,12}";
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        text.prop_map(Value::from)
    ];
    leaf.prop_recursive(4, 32, 5, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..5).prop_map(Value::from),
            prop::collection::vec((text, inner), 0..5).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn what_other_writers_write_reads_back(values in prop::collection::vec(any_value().prop_map(|value| json!({"v": value})), 1..4)) {
        let yaml: String = values.iter().map(|value| format!("---\n{}", serde_yaml::to_string(value).unwrap())).collect();
        let json: String = values.iter().map(|value| format!("{value:#}\n")).collect();
        prop_assert_eq!(&all(&yaml), &values);
        prop_assert_eq!(&all(&json), &values);
    }

    #[test]
    fn any_text_gives_json_or_an_error_with_a_line(text in "([-a1é:,\\[\\]{}\"'&*!|>#<?\n\r\t \u{85}\u{a0}\u{2028}\\\\]|---\n|: |<<|&a |\\*a ){0,30}") {
        for result in parse(&text) {
            match result {
                Ok(document) => prop_assert!(serde_json::from_str::<Value>(document.json.text()).is_ok()),
                Err(error) => prop_assert!(error.at.line > 0 && error.at.text.get(error.at.mark).is_some()),
            }
        }
    }
}

#[test]
fn streaming_cuts_where_splitting_in_memory_does() {
    for document in ["---\na: |\n  ---\n", "{\"a\": \"}\\\"{\"}\n"] {
        let text = document.repeat(40_000);
        let mut spans = Vec::new();
        stream(text.as_bytes(), |part| {
            spans.push(part.span);
            ControlFlow::Continue(())
        })
        .unwrap();
        assert_eq!(spans.len(), 40_000);
        assert!(parts(&text).map(|part| part.span).eq(spans));
    }
}
