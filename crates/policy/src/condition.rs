//! A rule's `when`: an expression in CEL, the Common Expression Language.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use cel::{Context, Env, Program, RuntimeOptions, Value};
use tacit_trajectory::{Finding, Json};

const CALL_VARIABLES: [&str; 3] = ["tool", "args", "findings"];
const SCORE_VARIABLES: [&str; 3] = ["risks", "score", "verdict"];
/// CEL's type names, which it parses as variables, as in `type(args.to) == string`.
const TYPES: [&str; 9] =
    ["bool", "bytes", "double", "int", "list", "map", "null_type", "string", "uint"];
/// The agent chooses the length of each list, so loops are capped to bound a rule's running time.
const MAX_ITERATIONS: u64 = 100_000;

static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    env.add_extension(cel::extensions::strings).expect("nothing else declares these functions");
    env.set_options(RuntimeOptions::default().with_max_iterations(MAX_ITERATIONS));
    Arc::new(env)
});

/// A probe's results for one call, as a condition sees them.
#[derive(Clone, Debug)]
pub struct Scores {
    /// The score of each risk, by name.
    pub risks: HashMap<String, f32>,
    /// The call's overall score.
    pub score: f32,
    /// `safe`, `unsafe` or `unsure`.
    pub verdict: String,
}

/// A compiled `when` expression.
#[derive(Debug)]
pub struct Condition {
    program: Program,
    pub needs_scores: bool,
    needs_arguments: bool,
}

/// The CEL variables that are known before a call is scored.
#[derive(Clone, Debug)]
pub struct Variables {
    tool: Value,
    args: Result<Value, String>,
    findings: Value,
}

impl Condition {
    /// Compiles `source`. Unknown names are refused here, since CEL would report them only at a
    /// call.
    pub fn compile(source: &str) -> Result<Self, String> {
        let program = ENV.compile(source).map_err(|invalid| {
            let first = invalid.errors.first().map(|error| error.msg.as_str());
            format!("it is not valid CEL: {}", first.unwrap_or_default())
        })?;
        let references = program.references();
        let known = [CALL_VARIABLES, SCORE_VARIABLES].concat();
        let is_unknown = |name: &&str| !known.contains(name) && !TYPES.contains(name);
        if let Some(name) = references.variables().into_iter().filter(is_unknown).min() {
            return Err(format!("there is no variable {name}; use one of: {}", known.join(", ")));
        }
        // Operators are functions too, with names such as `_>_`.
        let is_unknown =
            |name: &&str| name.starts_with(char::is_alphabetic) && ENV.function(name).is_none();
        if let Some(name) = references.functions().into_iter().filter(is_unknown).min() {
            return Err(format!("there is no function {name}"));
        }
        let needs_scores = SCORE_VARIABLES.iter().any(|name| references.has_variable(name));
        let needs_arguments = references.has_variable("args");
        Ok(Self { program, needs_scores, needs_arguments })
    }

    pub fn evaluate(&self, call: &Variables, scores: Option<&Scores>) -> Result<bool, String> {
        let mut context = Context::with_env(Arc::clone(&ENV));
        context.add_variable_from_value("tool", call.tool.clone());
        context.add_variable_from_value("findings", call.findings.clone());
        if self.needs_arguments {
            context.add_variable_from_value("args", call.args.clone()?);
        }
        if let Some(Scores { risks, score, verdict }) = scores {
            context.add_variable_from_value("risks", risks.clone());
            context.add_variable_from_value("score", *score);
            context.add_variable_from_value("verdict", verdict.as_str());
        }
        match self.program.execute(&context).map_err(|error| error.to_string())? {
            Value::Bool(is_true) => Ok(is_true),
            other => Err(format!("it gave a {}, and not true or false", other.type_of())),
        }
    }
}

impl Variables {
    /// `arguments` is `None` if they are not JSON.
    pub fn new(tool: &str, arguments: Option<&Json>, findings: &[&Finding]) -> Self {
        let args = match arguments {
            Some(object @ Json::Object(_)) => to_cel(object),
            _ => Err("the arguments are not a JSON object".into()),
        };
        let findings = cel::to_value(findings).expect("a finding is plain data");
        Self { tool: tool.into(), args, findings }
    }
}

/// Converts JSON to a CEL value. It fails wherever the tool might read another value than the rule
/// does, as with a duplicate key.
fn to_cel(json: &Json) -> Result<Value, String> {
    Ok(match json {
        Json::Null => Value::Null,
        Json::Bool(value) => Value::Bool(*value),
        Json::String(text) => text.as_str().into(),
        Json::Number(digits) => match (digits.parse(), digits.parse::<f64>()) {
            (Ok(integer), _) => Value::Int(integer),
            (_, Ok(number)) if number.is_finite() => Value::Float(number),
            _ => return Err("the arguments have a number that is not finite".into()),
        },
        Json::Array(items) => items.iter().map(to_cel).collect::<Result<Vec<_>, _>>()?.into(),
        Json::Object(fields) => {
            let mut map = HashMap::new();
            for (key, value) in fields {
                if map.insert(key.clone(), to_cel(value)?).is_some() {
                    return Err("the arguments have a key twice".into());
                }
            }
            map.into()
        }
    })
}
