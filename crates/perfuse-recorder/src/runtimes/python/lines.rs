//! From an instruction to its line, in the three formats of line table.

/// The line of the instruction that is `offset` bytes into a function, if it has one.
pub(super) fn line(minor: u8, table: &[u8], first_line: u32, offset: u64) -> Option<u32> {
    let distance = match minor {
        9 => Some(by_starts(table, offset)),
        10 => by_ranges(table, offset),
        _ => by_locations(table, offset),
    };
    u32::try_from(i64::from(first_line) + distance?).ok().filter(|&line| line > 0)
}

/// Pairs of steps, in bytes and in lines, to the start of the next line.
fn by_starts(table: &[u8], offset: u64) -> i64 {
    let mut start = 0;
    let mut distance = 0;
    for &[bytes, lines] in table.as_chunks().0 {
        start += u64::from(bytes);
        if start > offset {
            break;
        }
        distance += i64::from(lines.cast_signed());
    }
    distance
}

/// Pairs of a length and the step to its line.
fn by_ranges(table: &[u8], offset: u64) -> Option<i64> {
    let mut end = 0;
    let mut distance = 0;
    for &[bytes, lines] in table.as_chunks().0 {
        let step = Some(lines.cast_signed()).filter(|&step| step != i8::MIN);
        distance += i64::from(step.unwrap_or(0));
        end += u64::from(bytes);
        if end > offset {
            return step.map(|_| distance);
        }
    }
    None
}

/// Entries whose first byte, and no other, has its top bit set. Four bits of form follow, and three of length.
fn by_locations(table: &[u8], offset: u64) -> Option<i64> {
    let mut end = 0;
    let mut distance = 0;
    for entry in table.chunk_by(|_, next| next & 0x80 == 0) {
        let step = match entry[0] >> 3 & 15 {
            0..=9 => Some(0),
            form @ 10..=12 => Some(i64::from(form - 10)),
            13 | 14 => Some(signed_number(&entry[1..])?),
            _ => None,
        };
        distance += step.unwrap_or(0);
        end += 2 * (u64::from(entry[0] & 7) + 1);
        if end > offset {
            return step.map(|_| distance);
        }
    }
    None
}

/// Six bits to a byte, lowest first, with a seventh that says that more follow. The very lowest is the sign.
fn signed_number(bytes: &[u8]) -> Option<i64> {
    let last = bytes.iter().take(6).position(|byte| byte & 0x40 == 0)?;
    let number = bytes[..=last].iter().rev().fold(0, |number, byte| number << 6 | i64::from(byte & 0x3f));
    Some(if number & 1 == 0 { number >> 1 } else { -(number >> 1) })
}
