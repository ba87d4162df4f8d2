//! All that `tacit-trajectory` exported.

use std::borrow::Cow;
use std::error::Error;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::ops::Range;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tacit_trajectory::{
    Call, Finding, FindingKind, Format, InputError, Json, Language, MAX_PROMPT_BYTES, Message,
    Overflow, Part, Plan, Prompt, Provenance, RENDERING, Read, Record, Renderer, Role, SetupError,
    Signals, Stage, Step, Style, Trajectory, Warning, WarningKind, Window, decode_text,
    read_records, read_tool_list,
};

type Result<T, E = InputError> = std::result::Result<T, E>;

implements!(Call, Message: Clone + Debug + Serialize + JsonSchema);
implements!(Finding, Json, Warning: Clone + Debug + Eq + Serialize + JsonSchema);
implements!(FindingKind, Overflow, Role: Copy + Debug + Eq + Serialize + JsonSchema);
implements!(Stage, Step, WarningKind: Copy + Debug + Eq + Hash + Serialize + JsonSchema);
implements!(Stage, Step: DeserializeOwned);
implements!(Json, Message, Overflow, Prompt, Provenance, Role, Style: Default);
implements!(Format, Style: Copy + Debug + Eq + Display);
implements!(Format: FromStr<Err = &'static str>);
implements!(Overflow: FromStr<Err = String>);
implements!(Json: Display + for<'a> From<&'a str> + From<String> + From<Option<Json>>);
implements!(Language, Part, Read: Clone + Debug + Eq);
implements!(Plan, Prompt, Provenance, Trajectory, Window: Clone + Debug);
implements!(Prompt: Serialize);
implements!(Record: Debug);
implements!(Renderer: Sized);
implements!(InputError: Error + Clone + Eq);
implements!(SetupError: Error);

fields! { Call { name: String, arguments: String } }
fields! { Finding {
    kind: FindingKind, message: Option<usize>, call: Option<usize>, detail: String,
} }
fields! { Language { code: &'static str, message: Option<usize> } }
fields! { Message {
    index: Option<usize>, part: Option<usize>, role: Role, name: Option<String>,
    reasoning: String, text: String, calls: Vec<Call>,
} }
fields! { Part { tokens: Range<usize>, call: Option<usize> } }
fields! { Plan { windows: Vec<Window>, tokens: usize, text: String, warnings: Vec<Warning> } }
fields! { Prompt { text: String, token_ids: Vec<u32>, warnings: Vec<Warning> } }
fields! { Read { end: usize, step: Option<Step>, parts: Vec<Part> } }
fields! { Record { place: String, json: Result<Json> } }
fields! { Step { message: usize, part: Option<usize>, stage: Stage } }
fields! { Style { json_tools: bool, asks: bool, siren_length: Option<usize> } }
fields! { Warning { kind: WarningKind, message: Option<usize>, detail: String } }
fields! { Window { tokens: Vec<u32>, reads: Vec<Read>, judges_whole: bool } }

fn finding_kinds() {
    use FindingKind::*;
    let _ = [UnknownTool, MissingArgument, ExtraArgument, MistypedArgument, InvalidArgument];
    let _ = [BrokenArguments, DuplicateKey, HiddenCharacters, UncheckedSchema];
}

fn formats() -> [Format; 8] {
    use Format::*;
    [Auto, OpenAi, Responses, Anthropic, Gemini, LangChain, ShareGpt, Otel]
}

fn input_errors(field: String, problem: String) {
    use InputError::*;
    let _ = Invalid { field, problem };
    let _: [fn(String) -> InputError; 3] = [NotJson, Empty, TooLong];
}

fn jsons(json: Json, text: String, items: Vec<Json>, fields: Vec<(String, Json)>) -> [Json; 6] {
    use Json::*;
    match json {
        Null | Bool(_) | Number(_) | String(_) | Array(_) | Object(_) => {
            [Null, Bool(true), Number(text.clone()), String(text), Array(items), Object(fields)]
        }
    }
}

fn overflows() -> [Overflow; 3] {
    use Overflow::*;
    [Windows, Refuse, HeadTail]
}

fn roles(role: Role) -> [Role; 4] {
    use Role::*;
    match role {
        System | User | Assistant | Tool => [System, User, Assistant, Tool],
    }
}

fn setup_errors() -> [fn(String) -> SetupError; 2] {
    use SetupError::*;
    [Tokenizer, Template]
}

fn stages(stage: Stage) -> [Stage; 4] {
    use Stage::*;
    match stage {
        Request | Action | Observation | Response => [Request, Action, Observation, Response],
    }
}

fn warning_kinds() {
    use WarningKind::*;
    let _ = [UnreadImage, UnreadAudio, UnreadFile, UnreadText, UnreadField, UnreadSchema];
    let _ = [UnknownField, UnknownPart, UnmatchedResult, EscapedText, BlurredResult];
    let _ = [Windowed, ContextTrimmed, Truncated];
}

const _: usize = MAX_PROMPT_BYTES;
const _: &str = RENDERING;
const _: Signals = [0_f32; 9];

fn functions() {
    let _: fn(&[u8]) -> Result<Cow<'_, [u8]>> = decode_text;
    let _: fn(&[u8]) -> Result<Vec<Record>> = read_records;
    let _: fn(&[u8]) -> Result<Vec<Json>> = read_tool_list;

    let _: fn(Format, Json) -> Json = Format::mark;

    let _: fn(&InputError) -> &'static str = InputError::code;

    let _: fn(&[u8]) -> Result<Json> = Json::parse;
    let _: fn(&[u8], usize) -> Result<Json> = Json::parse_within;
    let _: for<'a> fn(&'a Json, &str) -> Option<&'a Json> = Json::get;
    let _: fn(&Json) -> Option<&str> = Json::as_str;
    let _: fn(&Json) -> Option<&[Json]> = Json::as_array;
    let _: fn(&Json) -> &[Json] = Json::one_or_many;
    let _: fn(&Json, &str) -> Result<()> = Json::refuse_repeated_keys;
    let _: fn(&Json) -> String = Json::to_text;
    let _: fn(&Json) -> &'static str = Json::kind;

    let _: fn(&Message) -> Option<Step> = Message::step;
    let _: fn(&Message) -> Stage = Message::stage;

    let _: fn(&Renderer, &Trajectory, usize, Overflow, bool) -> Result<Plan> = Plan::new;

    let _: fn(&Trajectory) -> Provenance = Provenance::of;
    let _: fn(&Provenance, Step, Option<usize>) -> Signals = Provenance::signals;
    let _: fn(&Provenance, Step, Option<usize>) -> &[String] = Provenance::evidence;

    let _: fn(&str, Option<&str>, Option<&str>) -> Result<Renderer, SetupError> = Renderer::new;
    let _: fn(Renderer, Style) -> Renderer = Renderer::with_style;
    let _: fn(Renderer, usize) -> Renderer = Renderer::with_max_tokens;
    let _: fn(&Renderer) -> Style = Renderer::style;
    let _: fn(&Renderer) -> Option<[u32; 2]> = Renderer::answer_tokens;
    let _: fn(&Renderer) -> &str = Renderer::tokenizer_digest;
    let _: fn(&Renderer) -> String = Renderer::template_digest;
    let _: fn(&Renderer, &Trajectory) -> Result<Prompt> = Renderer::render;

    let _: fn(&str) -> Option<Style> = Style::named;
    let _: fn(&Style) -> bool = Style::only_appends;

    let _: fn(&Json) -> Result<Trajectory> = Trajectory::from_json;
    let _: fn(&Trajectory) -> &[Message] = Trajectory::messages;
    let _: fn(&Trajectory) -> usize = Trajectory::tool_count;
    let _: fn(&Trajectory) -> String = Trajectory::flat_tools;
    let _: fn(&Trajectory) -> bool = Trajectory::has_call;
    let _: fn(&Trajectory) -> Stage = Trajectory::stage;
    let _: fn(&Trajectory) -> Vec<Finding> = Trajectory::findings;
    let _: fn(&Trajectory) -> Vec<Language> = Trajectory::languages;

    let _: fn(&Warning) -> bool = Warning::hides_content;
}

fn generic_functions<'a, F, P, O, J>()
where
    F: Into<String>,
    P: Into<String>,
    O: IntoIterator<Item = (&'a str, Json)>,
    J: Into<Json>,
{
    let _: fn(F, P) -> InputError = InputError::invalid;
    let _: fn(O) -> Json = Json::object;
    let _: fn(Option<J>) -> Json = Json::from;
}
