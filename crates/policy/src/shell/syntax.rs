//! Finds the commands in a script with tree-sitter's grammar of Bash.
//!
//! The grammar was made for editors, and misreads some valid scripts without an error. So the
//! result also says how far it can be relied on.

use tree_sitter::{Node, Parser};

/// On some broken scripts, the parser's time and memory grow with the square of their length.
const MAX_SCRIPT_BYTES: usize = 4 << 10;

/// The kinds of node in a script that only runs commands whose words are written out.
const PLAIN_NODES: [&str; 13] = [
    "program",
    "list",
    "pipeline",
    "command",
    "command_name",
    "number",
    "string_content",
    "raw_string",
    "concatenation",
    "&&",
    "||",
    "|",
    ";",
];

/// A command's words. `None` stands for a word that the shell would expand, whose value is unknown.
pub type Words = Vec<Option<String>>;

/// What the grammar found in a script. The default stands for a script that cannot be parsed.
#[derive(Debug, Default)]
pub struct ParsedScript {
    /// Every command, including those inside substitutions and loops.
    pub commands: Vec<Words>,
    /// Whether the script has no redirection, substitution, variable or other such syntax.
    pub is_plain: bool,
    /// Whether the script is free of the syntax in which the grammar is known to miss a command.
    pub is_complete: bool,
}

pub fn parse(text: &str) -> ParsedScript {
    if text.len() > MAX_SCRIPT_BYTES {
        return ParsedScript::default();
    }
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).expect("the versions agree");
    let Some(tree) = parser.parse(text, None).filter(|tree| !tree.root_node().has_error()) else {
        return ParsedScript::default();
    };
    let has_odd_character =
        text.contains(|c: char| c == '\\' || c.is_control() && !matches!(c, '\n' | '\t'));
    let may_hide_substitution = ["`", "<<", "${"].iter().any(|syntax| text.contains(syntax));
    let mut parsed = ParsedScript {
        commands: Vec::new(),
        is_plain: !has_odd_character,
        is_complete: !has_odd_character && !may_hide_substitution,
    };
    let mut nodes = vec![tree.root_node()];
    while let Some(node) = nodes.pop() {
        let children: Vec<_> = node.children(&mut node.walk()).collect();
        let is_misread = is_misread(node, &children, text);
        parsed.is_complete &= !is_misread;
        parsed.is_plain &= !is_misread && is_plain(node, text);
        if node.kind() == "command" {
            parsed.commands.push(command_words(node, text));
        }
        nodes.extend(children);
    }
    parsed
}

/// Whether a node includes text that Bash would treat as another command, or as arguments.
fn is_misread(node: Node, children: &[Node], text: &str) -> bool {
    let mut gaps = children.windows(2).map(|two| &text[two[0].end_byte()..two[1].start_byte()]);
    match node.kind() {
        "command" => gaps.any(|gap| gap.is_empty() || gap.contains('\n')),
        "word" | "simple_expansion" => text[node.byte_range()].contains(char::is_whitespace),
        "file_redirect" => {
            let is_target = |child: &&Node| child.is_named() && child.kind() != "file_descriptor";
            children.iter().filter(is_target).count() > 1 || text[node.byte_range()].contains('\n')
        }
        _ => false,
    }
}

fn is_plain(node: Node, text: &str) -> bool {
    let source = &text[node.byte_range()];
    match node.kind() {
        "word" => !source.contains(|c| "$`<>(){};&|'\"".contains(c)),
        "string" | "\"" => !source.contains(['$', '`']),
        kind => PLAIN_NODES.contains(&kind),
    }
}

fn command_words(command: Node, text: &str) -> Words {
    let name = command.child_by_field_name("name").and_then(|name| name.child(0));
    let program = name.map(|name| literal(name, text).or_else(|| in_unknown_folder(name, text)));
    let mut cursor = command.walk();
    let arguments = command.children_by_field_name("argument", &mut cursor);
    program.into_iter().chain(arguments.map(|word| literal(word, text))).collect()
}

/// Keeps the file name of a program whose folder is expanded: `$HOME/bin/cargo` gives `*/cargo`.
fn in_unknown_folder(program: Node, text: &str) -> Option<String> {
    let (_, name) = text[program.byte_range()].trim_end_matches('"').rsplit_once('/')?;
    name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c)).then(|| format!("*/{name}"))
}

/// Returns a word without its quotes, or `None` if the shell would expand it.
fn literal(word: Node, text: &str) -> Option<String> {
    let source = &text[word.byte_range()];
    match word.kind() {
        "word" | "number" if !source.contains(|c| "\\$`*?[{".contains(c)) => Some(source.into()),
        "string" if !source.contains(['\\', '$', '`']) => Some(source.trim_matches('"').into()),
        "raw_string" => Some(source.trim_matches('\'').into()),
        "concatenation" => {
            word.children(&mut word.walk()).map(|part| literal(part, text)).collect()
        }
        _ => None,
    }
}
