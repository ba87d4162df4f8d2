//! Reports characters that a model reads and a person does not see.

use super::finding::{Fault, FindingKind};
use crate::model::{Message, Tool};
use crate::text::excerpt;
use crate::text::hidden::{Concealment, Hidden};

/// A tool's definition is written by hand, so any hidden character in it is worth a look.
pub fn in_tool(tool: &Tool) -> Option<Fault> {
    Some(fault(&format!("the tool {}", excerpt(&tool.name)), tool.hidden()?))
}

/// Messages quote web pages, so stray characters in them are not reported.
pub fn in_message(message: &Message) -> Option<Fault> {
    let hidden = message.hidden.filter(|hidden| hidden.worst > Concealment::Stray)?;
    Some(fault("this message", hidden))
}

impl Tool {
    /// The invisible and control characters anywhere in the tool's definition.
    pub(crate) fn hidden(&self) -> Option<Hidden> {
        let mut texts = vec![self.name.as_str(), &self.description];
        let values = self.parameters.iter().chain(self.other_fields.iter().map(|(_, value)| value));
        values.for_each(|json| json.for_each_string(&mut |text| texts.push(text)));
        let characters = texts.iter().flat_map(|text| text.chars());
        let controls = characters.filter(|&c| c.is_control() && !"\n\r\t".contains(c));
        let controls = controls.map(|first| Hidden { count: 1, first, worst: Concealment::Stray });
        texts.iter().filter_map(|text| Hidden::in_text(text)).chain(controls).reduce(Hidden::and)
    }
}

fn fault(subject: &str, Hidden { count, first, .. }: Hidden) -> Fault {
    let first = u32::from(first);
    let detail = format!("{subject} has {count} hidden characters; the first is U+{first:04X}");
    (FindingKind::HiddenCharacters, detail)
}
