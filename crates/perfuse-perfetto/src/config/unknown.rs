//! Finds the fields of a config that are newer than this producer, which decoding would skip in silence.

/// The numbers of a message's fields, and the messages in it.
struct Shape {
    name: &'static str,
    known: &'static [u64],
    nested: &'static [(u64, Shape)],
}

const TRACEPOINT: Shape = Shape { name: "tracepoint", known: &[1, 2], nested: &[] };
const RAW_EVENT: Shape = Shape { name: "raw_event", known: &[1, 2, 3, 4, 5], nested: &[] };
const SCOPE: Shape = Shape { name: "scope", known: &[1, 2, 3, 4, 5, 6], nested: &[] };
const CONFIG: Shape = Shape {
    name: "perf_event_config",
    known: &[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 17, 18, 20, 21, 22],
    nested: &[
        (15, Shape { name: "timebase", known: &[1, 2, 4, 6, 10, 11, 12], nested: &[(3, TRACEPOINT), (5, RAW_EVENT)] }),
        (16, Shape { name: "callstack_sampling", known: &[2, 3], nested: &[(1, SCOPE)] }),
        (19, Shape { name: "followers", known: &[1, 4, 5], nested: &[(2, TRACEPOINT), (3, RAW_EVENT)] }),
    ],
};

/// Adds a note for each, given the bytes of a `PerfEventConfig`.
pub(super) fn report(config: &[u8], notes: &mut Vec<String>) {
    walk(&CONFIG, config, notes);
}

fn walk(shape: &Shape, mut bytes: &[u8], notes: &mut Vec<String>) -> Option<()> {
    loop {
        let key = varint(&mut bytes)?;
        let length = match key & 7 {
            0 => varint(&mut bytes).map(|_| 0)?,
            1 => 8,
            2 => varint(&mut bytes)?.try_into().ok()?,
            5 => 4,
            _ => 0,
        };
        let (number, value) = (key >> 3, bytes.split_off(..length)?);
        if let Some((_, inner)) = shape.nested.iter().find(|(nested, _)| *nested == number) {
            walk(inner, value, notes);
        } else if !shape.known.contains(&number) {
            notes.push(format!("field {number} of {} is unknown to this producer, and has no effect", shape.name));
        }
    }
}

fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let digits = bytes.split_off(..=bytes.iter().position(|byte| byte & 0x80 == 0)?)?;
    Some(digits.iter().rev().fold(0, |value, digit| value << 7 | u64::from(digit & 0x7f)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unknown_fields_are_found_at_any_depth() {
        // all_cpus, field 99, and callstack_sampling { scope { target_pid, field 7 } }.
        let config = [0x08, 1, 0x98, 0x06, 0xff, 1, 0x82, 0x01, 7, 0x0a, 5, 0x08, 5, 0x3a, 1, b'x'];
        let mut notes = Vec::new();
        report(&config, &mut notes);
        let starts = ["field 99 of perf_event_config ", "field 7 of scope "];
        assert!(notes.len() == 2 && notes.iter().zip(starts).all(|(note, start)| note.starts_with(start)), "{notes:?}");
    }
}
