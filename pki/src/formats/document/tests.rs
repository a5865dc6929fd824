use super::*;
use crate::limits;

fn one(text: &str) -> Node {
    parse(text).unwrap().remove(0)
}

fn parts(text: &str) -> Vec<Part> {
    let mut parts = Vec::new();
    let keep = |part| {
        parts.push(part);
        Ok(())
    };
    parse_each(text, keep).unwrap();
    parts
}

fn refusal(text: &str) -> String {
    parse_each(text, |_| Ok(())).unwrap_err().to_string()
}

#[test]
fn scalars_are_read_and_written_as_they_were_written() {
    for word in ["0644", "1.10", "5e41234", "1e999", "yes", "2024-01-02", "123456789012345678901234567890", "0x1F"] {
        let text = format!("bare: {word}\nquoted: \"{word}\"\n");
        let document = one(&text);
        for key in ["bare", "quoted"] {
            assert_eq!(Field::root(&document).key(key).unwrap().text().unwrap(), Some(word));
        }
        assert_eq!(to_yaml(&[document]).unwrap().expose(), &text);
    }
}

#[test]
fn nulls_flags_and_numbers_are_understood() {
    let text = "a: ~\nb:\nc: Null\nd: yes\ne: False\nf: 3\n";
    let document = one(text);
    let field = |key| Field::root(&document).key(key).unwrap();
    assert!(["a", "b", "c"].into_iter().all(|key| field(key).node.is_none()));
    assert_eq!((field("d").flag().unwrap(), field("e").flag().unwrap()), (Some(true), Some(false)));
    assert_eq!(field("f").number().unwrap(), Some(3));
    assert_eq!(to_yaml(&[document]).unwrap().expose(), text);
}

#[test]
fn aliases_merges_and_tags_are_followed() {
    let text = "a: &a {p: 1, q: 2}\nb: {q: 3, <<: *a}\nc: !!str 4\nd: !!binary aGk=\ne: !vault abc\n\"<<\": z\n";
    let expected = "a:\n  p: 1\n  q: 2\nb:\n  q: 3\n  p: 1\nc: \"4\"\nd: hi\ne: !vault abc\n\"<<\": z\n";
    assert_eq!(to_yaml(&[one(text)]).unwrap().expose(), expected);
}

#[test]
fn a_unicode_separator_ends_a_line_as_it_does_for_kubectl() {
    let document = one("a: 'x\u{2028}  y'\nb: |\n  x\n\u{2029}  y\u{2028}c: \"x\u{2028}y\"\n");
    let expected = [("a", "x\u{2028}y"), ("b", "x\n\ny\u{2028}"), ("c", "x\u{2028}y")];
    assert_eq!(document, Node::map(expected.map(|(key, text)| (key, text.into()))));
}

#[test]
fn items_come_one_by_one_before_their_document() {
    let item = |index, name: &str| Part::Item(index, Node::map([("items", Node::List(vec![name.into()]))]));
    let list = || Part::Document(Node::map([("items", Node::List(Vec::new())), ("kind", "List".into())]));
    for text in [
        r#"{"items": [{"items": ["a"]}, {"items": ["b"]}], "kind": "List"} {"items": [{"items": ["c"]}], "kind": "List"}"#,
        "items:\n- items: [a]\n- items: [b]\nkind: List\n---\n---\nitems: &all [{items: [c]}]\nkind: List\n",
    ] {
        assert_eq!(parts(text), [item(0, "a"), item(1, "b"), list(), item(0, "c"), list()]);
    }
}

#[test]
fn the_limit_on_values_holds_for_each_part() {
    let half = format!("[{}0]", "0,".repeat(limits::VALUES / 2));
    let text = format!("{{\"items\": [{half}, {half}]}}");
    assert!(parse(&text).unwrap_err().to_string().contains("1000000 values"));
    assert_eq!(parts(&text).len(), 3);
}

#[test]
fn a_refusal_names_its_cause() {
    let chain: String = (1..70).map(|level| format!("a{level}: &a{level} [*a{}]\n", level - 1)).collect();
    for (text, cause) in [
        (format!("a0: &a0 x\n{chain}"), "64 levels"),
        (format!("a: {}", "[".repeat(100_000)), "64 levels"),
        ("- ".repeat(100_000), "64 levels"),
        ("[".repeat(100_000), "64 levels"),
        (format!("a: &a {}\nitems:\n{}", "x".repeat(1 << 20), "- *a\n".repeat(100)), "aliases"),
        ("a: &a [*a]".to_owned(), "an alias inside its anchor"),
        ("b: 1\na: 2\nb: 3".to_owned(), "a key twice"),
        ("a: {{ .Values.a }}".to_owned(), "line 1 column 5"),
        ("{}\n{\n\"a\" 1}".to_owned(), "expected `:` at line 3"),
    ] {
        assert!(refusal(&text).contains(cause), "{cause}: {}", refusal(&text));
    }
}

#[test]
fn json_is_refused_exactly_where_serde_json_refuses_it() {
    let good = r#"{"a": [1, -2.5e3, true, null, "b\n", {}, []], "c": {"d": "é"}}"#;
    for (index, character) in good.char_indices() {
        for put in ["", ",", ":", "]", "}", "[", "{", "\"", "0", " ", "x"] {
            for rest in [index, index + character.len_utf8()] {
                let text = [&good[..index], put, &good[rest..]].concat();
                let is_json = serde_json::from_str::<serde::de::IgnoredAny>(&text).is_ok();
                assert_eq!(parse_json(&text).is_ok(), is_json, "{text}");
            }
        }
    }
}
