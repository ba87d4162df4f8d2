//! The schema check: its dialects, its bounds, and its agreement with a full validator.

use fastrand::Rng;
use serde_json::{Value, json};
use tacit_trajectory::FindingKind::{self, *};

use crate::findings::against;

fn check(schema: Value, value: Value) -> Vec<FindingKind> {
    against(&json!({"properties": {"v": schema}}), &json!({"v": value}).to_string())
}

#[test]
fn only_a_keyword_that_cannot_be_used_is_passed_over() {
    let cases = [
        (json!({"multipleOf": 0.01}), json!(19.99), json!(19.995)),
        (json!({"pattern": "^(?!\\.).+$", "maxLength": 2}), json!("a"), json!("abc")),
        (json!({"not": {"pattern": "(?=x)"}, "maxLength": 2}), json!("a"), json!("abc")),
        (json!({"items": [{"minimum": 1}, {"minimum": 5}]}), json!([1, 5, 0]), json!([1, 2])),
        (json!({"minimum": 0, "exclusiveMinimum": true}), json!(1), json!(0)),
        (json!({"pattern": "^[\\p{L}\\p{N} ]{1,100}$"}), json!("Zoë 7"), json!("a;b")),
    ];
    for (schema, good, bad) in cases {
        assert_eq!(check(schema.clone(), good), [], "{schema}");
        assert_eq!(check(schema.clone(), bad), [InvalidArgument], "{schema}");
    }
}

#[test]
fn work_that_grows_faster_than_the_request_is_given_up() {
    let choices: Vec<_> = (0..5000).map(|n| json!({"const": format!("e{n}")})).collect();
    let schema = json!({"items": {"anyOf": choices}});
    assert_eq!(check(schema, json!(vec!["e4999"; 5000])), [UncheckedSchema]);
    assert_eq!(check(json!({"uniqueItems": true}), (0..50_000).collect()), [UncheckedSchema]);
    let wide = |n| json!({"pattern": format!("^[\\p{{L}}\\p{{N}} ]{{1,{}}}$", 50 + n)});
    assert_eq!(
        check(json!({"allOf": Vec::from_iter((0..50).map(wide))}), json!("a")),
        [UncheckedSchema]
    );
}

#[test]
fn patterns_cost_nothing_until_a_value_needs_them() {
    let pattern = json!({"pattern": "^[\\p{L}\\p{N} ]{1,100}$"});
    let properties: Value = (0..800).map(|n| (format!("p{n}"), pattern.clone())).collect();
    assert_eq!(against(&json!({"properties": properties}), r#"{"p0": "a", "p1": "b"}"#), []);
}

fn value(random: &mut Rng, depth: usize) -> Value {
    match random.u8(..if depth == 0 { 5 } else { 7 }) {
        0 => Value::Null,
        1 => random.bool().into(),
        2 => random.i8(-2..5).into(),
        3 => (f64::from(random.i8(-2..5)) + 0.5).into(),
        4 => ["", "a", "ab", "b7"][random.usize(..4)].into(),
        5 => (0..random.usize(..4)).map(|_| value(random, depth - 1)).collect(),
        _ => (0..random.usize(..3)).map(|_| (key(random), value(random, depth - 1))).collect(),
    }
}

fn key(random: &mut Rng) -> &'static str {
    ["a", "b", "ab"][random.usize(..3)]
}

fn schema(random: &mut Rng, depth: usize) -> Value {
    const TYPES: [&str; 7] = ["null", "boolean", "integer", "number", "string", "array", "object"];
    const COUNTS: [&str; 10] = [
        "minimum",
        "maximum",
        "exclusiveMinimum",
        "exclusiveMaximum",
        "minLength",
        "maxLength",
        "minItems",
        "maxItems",
        "minProperties",
        "maxProperties",
    ];
    const OF_ONE: [&str; 8] =
        ["items", "contains", "additionalProperties", "propertyNames", "not", "if", "then", "else"];
    const OF_SEVERAL: [&str; 4] = ["allOf", "anyOf", "oneOf", "prefixItems"];
    const BY_KEY: [&str; 3] = ["properties", "patternProperties", "dependentSchemas"];
    let keyword = |random: &mut Rng| match random.u8(..if depth == 0 { 8 } else { 17 }) {
        0 => ("type", TYPES[random.usize(..7)].into()),
        1 => (COUNTS[random.usize(..10)], random.u8(..3).into()),
        2 => ("const", value(random, 1)),
        3 => ("enum", json!([value(random, 1), "other"])),
        4 => ("required", json!([key(random)])),
        5 => ("pattern", ["^a", "\\d$"][random.usize(..2)].into()),
        6 => ("multipleOf", random.u8(1..4).into()),
        7 => ("uniqueItems", true.into()),
        8..=11 => (OF_ONE[random.usize(..8)], schema(random, depth - 1)),
        12..=14 => {
            let both = json!([schema(random, depth - 1), schema(random, depth - 1)]);
            (OF_SEVERAL[random.usize(..4)], both)
        }
        _ => (BY_KEY[random.usize(..3)], json!({key(random): schema(random, depth - 1)})),
    };
    (0..random.usize(1..4)).map(|_| keyword(random)).collect()
}

#[test]
fn it_agrees_with_a_full_validator_on_random_schemas() {
    let mut random = Rng::with_seed(18);
    let mut outcomes = [0, 0];
    for _ in 0..1500 {
        let schema = schema(&mut random, 2);
        let mut compiler = boon::Compiler::new();
        let mut compiled = boon::Schemas::new();
        compiler.add_resource("tool:///v", schema.clone()).unwrap();
        let index = compiler.compile("tool:///v", &mut compiled).unwrap();
        for _ in 0..6 {
            let value = value(&mut random, 2);
            let is_valid = compiled.validate(&value, index).is_ok();
            assert_eq!(
                check(schema.clone(), value.clone()).is_empty(),
                is_valid,
                "{schema} {value}"
            );
            outcomes[usize::from(is_valid)] += 1;
        }
    }
    assert!(outcomes.iter().all(|&count| count > 2000), "{outcomes:?}");
}
