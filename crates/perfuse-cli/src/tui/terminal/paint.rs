//! From cells to the terminal's bytes.

use ratatui_core::buffer::{Buffer, Cell};
use ratatui_core::layout::Position;
use ratatui_core::style::{Color, Modifier};

const CLEAR: &str = "\x1b[0m\x1b[2J";
const MODIFIERS: [(Modifier, &str); 4] =
    [(Modifier::BOLD, ";1"), (Modifier::DIM, ";2"), (Modifier::UNDERLINED, ";4"), (Modifier::REVERSED, ";7")];

/// What makes a terminal show `next`. Of colours, it knows the indexed ones.
pub(super) fn changes(shown: Option<&Buffer>, next: &Buffer, has_colour: bool) -> String {
    let Some(shown) = shown.filter(|shown| shown.area == next.area) else {
        return CLEAR.to_owned() + &changes(Some(&Buffer::empty(next.area)), next, has_colour);
    };
    let mut text = String::new();
    let mut cursor = None;
    let mut style = None;
    for (x, y, cell) in shown.diff(next) {
        if cursor != Some(Position { x, y }) {
            text += &format!("\x1b[{};{}H", y + 1, x + 1);
        }
        if style.replace(cell.style()) != Some(cell.style()) {
            push_style(cell, has_colour, &mut text);
        }
        text += cell.symbol();
        // Terminals disagree on the widths of other characters.
        cursor = cell.symbol().is_ascii().then_some(Position { x: x + 1, y });
    }
    text
}

fn push_style(cell: &Cell, has_colour: bool, text: &mut String) {
    text.push_str("\x1b[0");
    text.extend(MODIFIERS.iter().filter(|(modifier, _)| cell.modifier.contains(*modifier)).map(|(_, code)| *code));
    for (colour, code) in [(cell.fg, 38), (cell.bg, 48)] {
        if has_colour && let Color::Indexed(index) = colour {
            text.push_str(&format!(";{code};5;{index}"));
        }
    }
    text.push('m');
}
