//! One line for each stack.

use crate::model::Profile;
use crate::text::printable;
use crate::tree::{Shape, Tree};
use crate::weight::{Scale, Weight};
use std::io::{self, BufWriter, Write};

impl Profile {
    /// Writes a line `comm;outermost;…;leaf WEIGHT` for each stack, sorted, as flame graph tools read them.
    ///
    /// A label follows the thread's name as `[label]`, and a stack that does not reach its root starts with
    /// `[truncated]`. A semicolon in a name becomes a colon. The weights of waits, and wall time, are microseconds.
    pub fn write_folded(&self, weight: Weight, mut out: impl Write) -> io::Result<()> {
        write(self, weight, &mut out)
    }
}

fn write(profile: &Profile, weight: Weight, out: &mut dyn Write) -> io::Result<()> {
    let scale = Scale::new(profile, weight)?;
    let mut tree = Tree::new(profile, Shape::FULL, |entry| scale.of(entry));
    tree.sort();
    let unit = if weight.is_of_waits() { 1000 } else { 1 };
    let names: Vec<_> = tree.items.all.iter().map(|item| printable(&item.name).replace(';', ":")).collect();
    let mut out = BufWriter::with_capacity(1 << 16, out);
    let mut line = String::new();
    // `ends[depth]` is the length of the line up to the frame at that depth.
    let mut ends = vec![0];
    for (node, depth) in tree.depth_first(0).skip(1) {
        ends.truncate(depth);
        line.truncate(ends[depth - 1]);
        if depth > 1 {
            line.push(';');
        }
        line.push_str(&names[tree.call(node).item as usize]);
        ends.push(line.len());
        let own = tree.own(node).saturating_add(unit / 2) / unit;
        if own > 0 {
            line.extend([" ", itoa::Buffer::new().format(own), "\n"]);
            out.write_all(line.as_bytes())?;
        }
    }
    out.flush()
}
