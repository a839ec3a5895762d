//! The little JSON that costs are written in. `serde_json` would double the time that this crate takes to build.

use crate::doubt::Doubt;

pub(super) fn list(items: impl Iterator<Item = String>) -> String {
    format!("[{}]", items.collect::<Vec<_>>().join(","))
}

pub(super) fn string(text: &str) -> String {
    let mut out = String::from('"');
    for letter in text.chars() {
        match letter {
            '"' | '\\' => out.extend(['\\', letter]),
            _ if letter.is_control() => out += &format!("\\u{:04x}", u32::from(letter)),
            _ => out.push(letter),
        }
    }
    out + "\""
}

/// The fields `notes` and `doubts` of an object. No doubt about a cost has a share.
pub(super) fn doubt_fields(doubts: &[Doubt]) -> String {
    let object = |doubt: &Doubt| {
        let fields = [
            ("code", Some(doubt.kind.code().into())),
            ("event", doubt.event.clone()),
            ("message", Some(doubt.message())),
            ("cure", doubt.advice()),
        ];
        let present = fields.into_iter().filter_map(|(name, text)| Some(format!("\"{name}\":{}", string(&text?))));
        format!("{{{}}}", present.collect::<Vec<_>>().join(","))
    };
    let notes = list(doubts.iter().map(|doubt| string(&doubt.to_string())));
    format!(r#""notes":{notes},"doubts":{}"#, list(doubts.iter().map(object)))
}
