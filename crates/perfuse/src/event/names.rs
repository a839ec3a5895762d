//! Matching, suggesting and quoting names.

use std::{fs, path::Path};

/// The names in a folder, sorted; none if it cannot be read.
pub(super) fn in_folder(folder: &Path) -> Vec<String> {
    let mut names = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if let Ok(name) = entry.file_name().into_string() {
            names.insert(names.partition_point(|other| *other < name), name);
        }
    }
    names
}

/// The text of a small file, without the white space around it.
pub(super) fn read(path: &Path) -> Option<String> {
    Some(fs::read_to_string(path).ok()?.trim().into())
}

/// A decimal number, or a hexadecimal one after `0x`.
pub(super) fn number(text: &str) -> Option<u64> {
    let (digits, radix) = text.strip_prefix("0x").or(text.strip_prefix("0X")).map_or((text, 10), |hex| (hex, 16));
    u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))
}

/// A name for a message: in quotes, with control characters escaped, and cut if it is long.
pub(super) fn quote(name: &str) -> String {
    match name.char_indices().nth(200) {
        Some((cut, _)) => format!("{:?}…", &name[..cut]),
        None => format!("{name:?}"),
    }
}

pub(super) fn is_pattern(text: &str) -> bool {
    text.contains(['*', '?', '['])
}

/// Matches as a shell does, with `*`, `?` and `[a-z]`, in time that is at worst the product of the lengths.
pub(super) fn matches(pattern: &str, name: &str) -> bool {
    let (pattern, name) = (pattern.as_bytes(), name.as_bytes());
    let (mut p, mut n, mut last_star) = (0, 0, None);
    while n < name.len() {
        if pattern.get(p) == Some(&b'*') {
            p += 1;
            last_star = Some((p, n));
        } else if let Some(used) = matches_one(&pattern[p..], name[n]) {
            (p, n) = (p + used, n + 1);
        } else if let Some((after_star, tried)) = last_star {
            (p, n) = (after_star, tried + 1);
            last_star = Some((p, n));
        } else {
            return false;
        }
    }
    pattern[p..].iter().all(|&byte| byte == b'*')
}

/// The length of the first element of `pattern`, if it matches `byte`.
fn matches_one(pattern: &[u8], byte: u8) -> Option<usize> {
    let first = *pattern.first()?;
    if first != b'[' {
        return (first == b'?' || first == byte).then_some(1);
    }
    let end = pattern.iter().position(|&byte| byte == b']')?;
    let negated = pattern[1] == b'!';
    let (mut class, mut found) = (&pattern[1 + usize::from(negated)..end], false);
    while let [low, rest @ ..] = class {
        let (high, rest) = if let [b'-', high, rest @ ..] = rest { (high, rest) } else { (low, rest) };
        found |= (*low..=*high).contains(&byte);
        class = rest;
    }
    (found != negated).then_some(end + 1)
}

/// Collects the names that are closest to a wrong one.
pub(super) struct Nearest {
    wanted: Vec<u8>,
    best: Vec<(usize, String)>,
}

impl Nearest {
    const SHOWN: usize = 3;

    pub(super) fn new(wanted: &str) -> Self {
        Self { wanted: wanted.to_ascii_lowercase().into_bytes(), best: Vec::new() }
    }

    pub(super) fn offer(&mut self, name: &str) {
        self.offer_as(name, name);
    }

    /// Compares `name`, but would suggest `shown`.
    pub(super) fn offer_as(&mut self, name: &str, shown: &str) {
        let (wanted, name) = (&self.wanted[..], name.to_ascii_lowercase().into_bytes());
        if wanted.is_empty() || wanted.len() > 200 {
            return;
        }
        let allowed = (wanted.len() / 3).clamp(1, 4);
        let gap = wanted.len().abs_diff(name.len());
        let edits = if gap <= allowed { distance(wanted, &name) } else { usize::MAX };
        let rank = match edits {
            _ if edits <= allowed => edits,
            _ if wanted.len() >= 4 && name.windows(wanted.len()).any(|part| part == wanted) => allowed + gap,
            _ => return,
        };
        if self.best.iter().all(|best| best.1 != shown) {
            self.best.insert(self.best.partition_point(|best| best.0 <= rank), (rank, shown.into()));
            self.best.truncate(Self::SHOWN);
        }
    }

    /// "did you mean …?", or `otherwise` if nothing was close.
    pub(super) fn hint(&self, otherwise: &str) -> String {
        let names: Vec<_> = self.best.iter().map(|best| best.1.escape_debug().to_string()).collect();
        match names.split_last() {
            None => otherwise.into(),
            Some((only, [])) => format!("did you mean {only}?"),
            Some((last, others)) => format!("did you mean {} or {last}?", others.join(", ")),
        }
    }
}

/// The number of insertions, deletions, replacements and swaps of neighbours between two texts.
fn distance(a: &[u8], b: &[u8]) -> usize {
    let width = b.len() + 1;
    let mut table = vec![0; (a.len() + 1) * width];
    for at in 0..table.len() {
        let (i, j) = (at / width, at % width);
        table[at] = if i == 0 || j == 0 {
            i + j
        } else {
            let replace = table[at - width - 1] + usize::from(a[i - 1] != b[j - 1]);
            let swapped = i > 1 && j > 1 && (a[i - 1], a[i - 2]) == (b[j - 2], b[j - 1]);
            let swap = if swapped { table[at - 2 * width - 2] + 1 } else { usize::MAX };
            replace.min(swap).min(table[at - 1] + 1).min(table[at - width] + 1)
        };
    }
    table[table.len() - 1]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_as_in_a_shell() {
        let yes = [("*", ""), ("a*b*c", "axbxbc"), ("sys_?xit", "sys_exit"), ("[a-cx]1", "x1"), ("[!a-c]", "d")];
        let no = [("a*b", "abc"), ("?", ""), ("[a-c]", "d"), ("[!a-c]", "b"), ("[a", "a"), ("[]", "a"), ("[!]x", "a")];
        for (pattern, name) in yes {
            assert!(matches(pattern, name), "{pattern} {name}");
        }
        for (pattern, name) in no {
            assert!(!matches(pattern, name), "{pattern} {name}");
        }
        assert!(!matches(&("a*".repeat(200) + "b"), &"a".repeat(400)));
    }

    #[test]
    fn the_closest_names_come_first() {
        assert_eq!([distance(b"cylces", b"cycles"), distance(b"kitten", b"sitting"), distance(b"", b"ab")], [1, 3, 2]);
        let mut nearest = Nearest::new("cycle");
        for name in ["stalled-cycles-backend", "page-faults", "bus-cycles", "cycles", "cycles"] {
            nearest.offer(name);
        }
        assert_eq!(nearest.hint(""), "did you mean cycles, bus-cycles or stalled-cycles-backend?");
        assert_eq!(Nearest::new("x").hint("none"), "none");
    }
}
