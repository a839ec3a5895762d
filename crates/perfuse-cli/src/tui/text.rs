//! Text in cells. What a measured program has named goes through [`fit`] or [`wrap`], and so stays text.

use perfuse_profile::{CodeKind, shorten};
use perfuse_records::Printable;
use ratatui_core::buffer::Buffer;
use ratatui_core::layout::Rect;
use ratatui_core::style::{Color, Modifier, Style};
use ratatui_core::text::{Line, Span};
use ratatui_core::widgets::Widget;

pub(super) const BOLD: Style = Style::new().add_modifier(Modifier::BOLD);
pub(super) const DIM: Style = Style::new().add_modifier(Modifier::DIM);
pub(super) const CURSOR: Style = Style::new().add_modifier(Modifier::REVERSED);
pub(super) const COLUMNS: Style = BOLD.add_modifier(Modifier::UNDERLINED);
pub(super) const FOUND: Style = black_on(207).add_modifier(Modifier::UNDERLINED);
pub(super) const DOUBT: Style = black_on(229);

const fn black_on(background: u8) -> Style {
    Style::new().fg(Color::Indexed(16)).bg(Color::Indexed(background))
}

/// That of a kind of code, or of a heading.
pub(super) fn colour(kind: Option<CodeKind>) -> Style {
    black_on(match kind {
        Some(CodeKind::Own) => 215,
        Some(CodeKind::Library) => 151,
        Some(CodeKind::Runtime) => 183,
        Some(CodeKind::Kernel) => 117,
        None => 252,
    })
}

pub(super) fn width(text: &str) -> usize {
    Span::raw(text).width()
}

/// A name in exactly so many columns.
pub(super) fn fit(name: &str, columns: usize) -> String {
    let short = shorten(&Printable(name).to_string(), columns).into_owned();
    let padding = columns.saturating_sub(width(&short));
    short + &" ".repeat(padding)
}

/// A line of a file, with spaces for its tabs.
pub(super) fn untabbed(line: &str) -> String {
    Printable(line.replace('\t', "    ")).to_string()
}

/// Breaks a line between words, and inside those that are too long.
pub(super) fn wrap(line: &str, columns: usize) -> Vec<String> {
    let mut lines = Vec::new();
    let mut last = String::new();
    let mut used = 0;
    for word in untabbed(line).split_inclusive(' ') {
        let needed = width(word.trim_end());
        let mut needs_new_line = used + needed > columns && needed <= columns;
        for c in word.chars() {
            let needed = width(c.encode_utf8(&mut [0; 4]));
            if std::mem::take(&mut needs_new_line) || (used + needed > columns && c != ' ') {
                lines.push(std::mem::take(&mut last));
                used = 0;
            }
            last.push(c);
            used += needed;
        }
    }
    lines.push(last);
    lines
}

pub(super) fn percent(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}

/// A share in a column of eight, which is empty for none.
pub(super) fn share(percent: f64) -> String {
    if percent > 0.0 { format!("{percent:7.2}%") } else { " ".repeat(8) }
}

/// Draws a line in the first row of an area, and takes that row away.
pub(super) fn put_top<'a>(line: impl Into<Line<'a>>, area: &mut Rect, buffer: &mut Buffer) {
    if area.height > 0 {
        line.into().render(Rect { height: 1, ..*area }, buffer);
        *area = Rect { y: area.y + 1, height: area.height - 1, ..*area };
    }
}

/// The same with the last row.
pub(super) fn put_bottom<'a>(line: impl Into<Line<'a>>, area: &mut Rect, buffer: &mut Buffer) {
    if area.height > 0 {
        area.height -= 1;
        line.into().render(Rect { y: area.bottom(), height: 1, ..*area }, buffer);
    }
}

/// Draws a text in the first rows of an area, at most `rows` of them, and takes those away.
pub(super) fn put_wrapped(text: &str, style: Style, rows: usize, area: &mut Rect, buffer: &mut Buffer) {
    let columns = usize::from(area.width);
    let mut lines = wrap(text, columns);
    if lines.len() > rows {
        let rest = lines.split_off(rows - 1).concat();
        lines.push(fit(&rest, columns));
    }
    lines.into_iter().for_each(|line| put_top(Line::styled(line, style), area, buffer));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_break_between_words_and_inside_long_ones() {
        assert_eq!(wrap("one two three", 7), ["one two ", "three"]);
        assert_eq!(wrap("a 0123456789", 5), ["a 012", "34567", "89"]);
        assert_eq!(wrap("日本語\x1b", 4), ["日本", "語\\x", "1b"]);
    }
}
