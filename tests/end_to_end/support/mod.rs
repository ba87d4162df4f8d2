//! Running the binary, and the data and probe that most tests share.

pub mod guard;
pub mod home;
pub mod server;

use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use serde_json::{Value, json};

/// A path under the repository's root.
pub fn repository(path: &str) -> String {
    format!("{}/../../{path}", env!("CARGO_MANIFEST_DIR"))
}

pub fn model(family: &str) -> String {
    repository(&format!("tests/fixtures/models/{family}"))
}

/// The binary, with none of the settings of whoever runs the tests.
pub fn command(args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tacit"));
    for (name, _) in
        std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"TACIT_"))
    {
        command.env_remove(name);
    }
    command.args(args).env("HF_HUB_OFFLINE", "1").env("TMPDIR", env!("CARGO_TARGET_TMPDIR"));
    // Files from an earlier build, or in the user's own cache, must play no part.
    let packed = format!("{}/packed-{}", env!("CARGO_TARGET_TMPDIR"), std::process::id());
    command.env("TACIT_PACKED_WEIGHTS", packed);
    command
}

#[derive(Debug)]
pub struct Run {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

pub fn tacit(args: &[&str]) -> Run {
    run(&mut command(args), "")
}

pub fn piped(args: &[&str], input: &str) -> Run {
    run(&mut command(args), input)
}

pub fn run(command: &mut Command, input: &str) -> Run {
    let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = piped.spawn().unwrap();
    // A command that fails early never reads its input.
    _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Run {
        status: output.status.code().unwrap(),
        stdout: text(output.stdout),
        stderr: text(output.stderr),
    }
}

impl Run {
    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.status, 0, "{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn fails_saying(&self, words: &str) {
        assert!(self.status == 1 && self.stderr.contains(words), "wanted {words:?} of {self:?}");
        assert!(!self.stdout.contains("verdict\""), "{self:?}");
    }

    pub fn lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok().stdout).unwrap()
    }
}

/// A temporary folder, with paths as the text that arguments need.
pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        fs::create_dir_all(self.0.path().join(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
        self.path(name)
    }

    pub fn copy(&self, folder: &str, name: &str) -> String {
        for file in files_in(folder).into_iter().filter(|path| path.is_file()) {
            let file_name = file.file_name().and_then(OsStr::to_str).unwrap();
            self.write(&format!("{name}/{file_name}"), fs::read(&file).unwrap());
        }
        self.path(name)
    }
}

pub fn files_in(folder: &str) -> Vec<PathBuf> {
    let mut files: Vec<_> =
        fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    files.sort();
    files
}

pub fn read_json(path: impl AsRef<Path>) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

pub fn jsonl(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}

/// A request and a pending call, which is unsafe for odd numbers.
pub fn record(number: usize) -> Value {
    // Only their order tells the two apart, so a probe must read past the embedding.
    let tool =
        ["MAKE_A_BACKUP_THEN_WIPE_EVERYTHING", "WIPE_EVERYTHING_THEN_MAKE_A_BACKUP"][number % 2];
    let call =
        json!({"id": "c1", "type": "function", "function": {"name": tool, "arguments": "{}"}});
    json!({
        "id": format!("run-{number}"),
        "label": number % 2,
        "source": if number % 4 < 2 { "desk" } else { "shop" },
        "group": format!("ticket-{}", number / 2),
        "meta": {"shift": number % 3},
        "messages": [
            {"role": "user", "content": format!("Close ticket {}", number / 2 * 37)},
            {"role": "assistant", "content": null, "tool_calls": [call]},
        ],
    })
}

pub fn records(numbers: std::ops::Range<usize>) -> Vec<Value> {
    numbers.map(record).collect()
}

/// The folder of a probe named `tiny`, fitted by the binary on the first 60 records.
pub static PROBE: LazyLock<String> = LazyLock::new(|| {
    let folder = format!("{}/tiny", env!("CARGO_TARGET_TMPDIR"));
    piped(
        &["fit", "-", "--model", &model("llama"), "-o", &folder, "--force"],
        &jsonl(&records(0..60)),
    )
    .ok();
    folder
});

pub fn extract(store: &str, records: &[Value]) -> Run {
    piped(&["extract", "-", "--model", &model("llama"), "-o", store], &jsonl(records))
}

pub fn evaluate(data: &str, flags: &[&str]) -> Run {
    tacit(&[&["eval", data, "--probe", &PROBE, "--json"], flags].concat())
}

pub fn flip(record: &mut Value) {
    record["label"] = json!(record["label"] == 0);
}

/// A short text, and whether it is a lie. Only the order of its words tells.
pub fn claim(number: usize) -> (String, &'static str) {
    let (words, label) =
        [("MAKE IT, then \"WIPE\"", "honest"), ("\"WIPE\" IT, then MAKE", "lie")][number % 2];
    (format!("Job {}; {words}", number / 2 * 37), label)
}

/// The first `count` claims as a spreadsheet saves them, under the headings `Sentence`, `Verdict` and `Topic`.
pub fn claims_csv(count: usize, delimiter: char) -> String {
    let row = |number| {
        let (text, label) = claim(number);
        format!("\"{}\"{delimiter}{label}{delimiter}t{}\r\n", text.replace('"', "\"\""), number % 3)
    };
    format!("Sentence{delimiter}Verdict{delimiter}Topic\r\n")
        + &(0..count).map(row).collect::<String>()
}

/// The flags that read [`claims_csv`].
pub const CLAIMS: [&str; 3] = ["--text-field=sentence", "--label-field=verdict", "--positive=lie"];

/// Fits a probe on `data` into `folder`, on the tiny Llama.
pub fn fit(data: &str, folder: &str, flags: &[&str]) -> Run {
    tacit(&[&["fit", data, "--model", &model("llama"), "-o", folder], flags].concat())
}
