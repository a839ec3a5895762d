//! One function between its callers and its callees.

use super::{Action, NO_SAMPLES, NameColumns, Pane, Scene};
use crate::tui::list::List;
use crate::tui::terminal::Key;
use crate::tui::text::{BOLD, COLUMNS, percent, put_top, put_wrapped, share};
use perfuse_profile::outline::{Item, Neighbour};
use ratatui_core::buffer::Buffer;
use ratatui_core::layout::Rect;
use ratatui_core::text::Line;
use std::sync::Arc;

const FIGURES: &str = "           Self   Total";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Role {
    Caller,
    Function,
    Callee,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Id {
    role: Role,
    name: Arc<str>,
}

struct Row<'a> {
    role: Role,
    item: &'a Item,
    weight: u64,
}

#[derive(Debug, Default)]
pub(super) struct Calls {
    /// The functions that have been in the middle, and last the one that is.
    trail: Vec<Arc<str>>,
    list: List<Id>,
}

impl Calls {
    /// The heaviest caller and callee are next to the function, so that they are seen with it.
    fn rows<'a>(&self, scene: &'a Scene) -> Vec<Row<'a>> {
        let outline = &scene.figures.outline;
        let Some(function) = self.trail.last().and_then(|name| outline.find(name)) else { return Vec::new() };
        let row = |role| move |other: Neighbour| Row { role, item: &outline.items[other.item], weight: other.weight };
        let item = &outline.items[function];
        let callers = outline.callers(function).into_iter().rev().map(row(Role::Caller));
        let callees = outline.callees(function).into_iter().map(row(Role::Callee));
        callers.chain([Row { role: Role::Function, item, weight: item.total }]).chain(callees).collect()
    }

    fn point_at_middle(&mut self) {
        self.list.choose(self.trail.last().map(|name| Id { role: Role::Function, name: name.clone() }));
    }
}

fn ids(rows: &[Row]) -> Vec<Id> {
    rows.iter().map(|row| Id { role: row.role, name: row.item.unique_name.clone() }).collect()
}

impl Pane for Calls {
    fn open(&mut self, function: Option<&Arc<str>>, _: &Scene) {
        self.trail = function.into_iter().cloned().collect();
        self.point_at_middle();
    }

    fn draw(&mut self, scene: &Scene, mut area: Rect, buffer: &mut Buffer) {
        let Some(name) = self.trail.last() else { return };
        put_wrapped(name, BOLD, 4, &mut area, buffer);
        let rows = self.rows(scene);
        if rows.is_empty() {
            return put_top(NO_SAMPLES, &mut area, buffer);
        }
        let columns = NameColumns::new(area, FIGURES);
        put_top(Line::styled(columns.heading(FIGURES), COLUMNS), &mut area, buffer);
        let share = |weight| share(percent(weight, scene.figures.outline.total()));
        self.list.draw(&ids(&rows), area, buffer, |row| {
            let Row { role, item, weight } = rows[row];
            let line = |label: &str, own| columns.row(format!(" {label:6}{}{}", share(own), share(weight)), item);
            match role {
                Role::Caller => line("caller", 0),
                Role::Function => line("", item.own).style(BOLD),
                Role::Callee => line("callee", 0),
            }
        });
    }

    fn press(&mut self, key: Key, scene: &Scene) -> Option<Action> {
        match key {
            Key::Enter | Key::Right => {
                let other = self.pointed_at(scene).filter(|name| Some(name) != self.trail.last())?;
                self.trail.push(other);
                self.point_at_middle();
            }
            Key::Left => _ = self.go_back(),
            _ => self.list.press(key, &ids(&self.rows(scene))),
        }
        None
    }

    fn go_back(&mut self) -> bool {
        let has_earlier = self.trail.len() > 1;
        if has_earlier {
            self.trail.pop();
            self.point_at_middle();
        }
        has_earlier
    }

    fn pointed_at(&self, scene: &Scene) -> Option<Arc<str>> {
        let rows = self.rows(scene);
        let item = rows[self.list.cursor(&ids(&rows))?].item;
        item.code.as_ref().map(|_| item.unique_name.clone())
    }

    fn keys(&self, _: &Scene) -> &'static [&'static str] {
        &["Enter follow", "Esc back", "a source"]
    }
}
