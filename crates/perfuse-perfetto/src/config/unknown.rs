//! Finds the fields of a config that are newer than this producer, which decoding would skip in silence.

use super::not_followed;
use perfuse_records::doubt::Doubt;
use prost::encoding::{self, DecodeContext};

/// The numbers of a message's fields, and the messages in it.
struct Shape {
    name: &'static str,
    known: &'static [u32],
    nested: &'static [(u32, Shape)],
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

/// Adds a doubt for each, given the bytes of a `PerfEventConfig`.
pub(super) fn report(config: &[u8], doubts: &mut Vec<Doubt>) {
    walk(&CONFIG, config, doubts);
}

fn walk(shape: &Shape, mut bytes: &[u8], doubts: &mut Vec<Doubt>) -> Option<()> {
    loop {
        let (number, wire_type) = encoding::decode_key(&mut bytes).ok()?;
        if let Some((_, inner)) = shape.nested.iter().find(|(nested, _)| *nested == number) {
            let length = prost::decode_length_delimiter(&mut bytes).ok()?;
            walk(inner, bytes.split_off(..length)?, doubts);
            continue;
        }
        if !shape.known.contains(&number) {
            let name = shape.name;
            doubts
                .push(not_followed(format!("field {number} of {name} is unknown to this producer, and has no effect")));
        }
        encoding::skip_field(wire_type, number, &mut bytes, DecodeContext::default()).ok()?;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unknown_fields_are_found_at_any_depth() {
        // all_cpus, field 99, and callstack_sampling { scope { target_pid, field 7 } }.
        let config = [0x08, 1, 0x98, 0x06, 0xff, 1, 0x82, 0x01, 7, 0x0a, 5, 0x08, 5, 0x3a, 1, b'x'];
        let mut doubts = Vec::new();
        report(&config, &mut doubts);
        let notes = perfuse_records::doubt::notes(&doubts);
        let starts = ["field 99 of perf_event_config ", "field 7 of scope "];
        assert!(notes.len() == 2 && notes.iter().zip(starts).all(|(note, start)| note.starts_with(start)), "{notes:?}");
    }
}
