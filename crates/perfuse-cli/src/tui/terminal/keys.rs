//! From the terminal's bytes to keys.

const ESCAPE: u8 = 0x1b;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Key {
    Char(char),
    Enter,
    Escape,
    Backspace,
    Tab,
    BackTab,
    Up,
    Down,
    Left,
    Right,
    PageUp,
    PageDown,
    Home,
    End,
    /// Ctrl-L.
    Redraw,
    Other,
}

/// The bytes that have been read. A key may come in parts.
#[derive(Debug, Default)]
pub(super) struct Keys(Vec<u8>);

impl Keys {
    pub(super) fn add(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    /// The next key that has come whole.
    pub(super) fn next(&mut self) -> Option<Key> {
        let (key, length) = first_key(&self.0)?;
        self.0.drain(..length);
        Some(key)
    }
}

/// The key and its length.
fn first_key(bytes: &[u8]) -> Option<(Key, usize)> {
    let key = match *bytes {
        [ESCAPE, b'[' | b'O', ref rest @ ..] => {
            let last = rest.iter().position(|byte| !(b' '..=b'?').contains(byte))?;
            return Some((of_sequence(&rest[..=last]), last + 3));
        }
        [ESCAPE, ..] => Key::Escape,
        [b'\r' | b'\n', ..] => Key::Enter,
        [b'\t', ..] => Key::Tab,
        [0x7f | 0x08, ..] => Key::Backspace,
        [0x0c, ..] => Key::Redraw,
        _ => match bytes.utf8_chunks().next()?.valid().chars().next() {
            Some(c) => return Some((if c.is_control() { Key::Other } else { Key::Char(c) }, c.len_utf8())),
            None => str::from_utf8(bytes).err()?.error_len().map(|_| Key::Other)?,
        },
    };
    Some((key, 1))
}

/// What follows `ESC [` or `ESC O`, in xterm, rxvt and the Linux console.
fn of_sequence(sequence: &[u8]) -> Key {
    match sequence {
        [.., b'A'] => Key::Up,
        [.., b'B'] => Key::Down,
        [.., b'C'] => Key::Right,
        [.., b'D'] => Key::Left,
        b"Z" => Key::BackTab,
        b"H" | b"1~" | b"7~" => Key::Home,
        b"F" | b"4~" | b"8~" => Key::End,
        b"5~" => Key::PageUp,
        b"6~" => Key::PageDown,
        _ => Key::Other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_may_come_in_parts_and_nonsense_is_passed_over() {
        let mut keys = Keys::default();
        let mut read = |bytes: &[u8]| {
            keys.add(bytes);
            std::iter::from_fn(|| keys.next()).collect::<Vec<_>>()
        };
        assert_eq!(read(b"a\x1b[A\x1bOB\x1b[6"), [Key::Char('a'), Key::Up, Key::Down]);
        assert_eq!(read(b"~\xc3"), [Key::PageDown]);
        assert_eq!(
            read(b"\xa9\xff\x1b[99;5uq\x1b"),
            [Key::Char('é'), Key::Other, Key::Other, Key::Char('q'), Key::Escape]
        );
    }
}
