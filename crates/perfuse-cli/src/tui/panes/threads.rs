//! The threads, of which one can be shown alone.

use super::{Action, Pane, Scene};
use crate::tui::list::List;
use crate::tui::terminal::Key;
use crate::tui::text::{COLUMNS, percent, put_top, share};
use perfuse_profile::outline::Thread;
use perfuse_records::Printable;
use ratatui_core::buffer::Buffer;
use ratatui_core::layout::Rect;
use ratatui_core::text::Line;
use std::sync::Arc;

/// The first row is that of all threads, and has no id.
#[derive(Debug, Default)]
pub(super) struct Threads {
    list: List<Option<u32>>,
}

/// Samples that were recorded without their thread are only in the first row.
fn rows(scene: &Scene) -> Vec<&Thread> {
    let is_found = |thread: &Thread| {
        let mut ids = [thread.pid, thread.tid].into_iter().flatten();
        scene.search.is_empty() || scene.search.finds(&thread.name) || ids.any(|id| scene.search.finds(&id.to_string()))
    };
    scene.figures.threads.iter().filter(|thread| thread.tid.is_some() && is_found(thread)).collect()
}

fn ids(rows: &[&Thread]) -> Vec<Option<u32>> {
    [None].into_iter().chain(rows.iter().map(|thread| thread.tid)).collect()
}

impl Pane for Threads {
    fn open(&mut self, _: Option<&Arc<str>>, scene: &Scene) {
        self.list.choose(Some(scene.focus.thread));
    }

    fn draw(&mut self, scene: &Scene, mut area: Rect, buffer: &mut Buffer) {
        put_top(Line::styled("   Total      PID      TID  Thread", COLUMNS), &mut area, buffer);
        let whole = scene.figures.threads.iter().fold(0, |sum: u64, thread| sum.saturating_add(thread.weight));
        let rows = rows(scene);
        let id = |id: Option<u32>| id.map_or(String::new(), |id| id.to_string());
        let line = |weight, pid, tid, name: &str| {
            Line::from(format!("{} {:>8} {:>8}  {}", share(percent(weight, whole)), id(pid), id(tid), Printable(name)))
        };
        self.list.draw(&ids(&rows), area, buffer, |row| match row.checked_sub(1).map(|row| rows[row]) {
            Some(thread) => line(thread.weight, thread.pid, thread.tid, &thread.name),
            None => line(whole, None, None, "all threads"),
        });
    }

    fn press(&mut self, key: Key, scene: &Scene) -> Option<Action> {
        let ids = ids(&rows(scene));
        self.list.press(key, &ids);
        (key == Key::Enter).then_some(Action::ShowThread(ids[self.list.cursor(&ids)?]))
    }

    fn keys(&self, _: &Scene) -> &'static [&'static str] {
        &["Enter show only this"]
    }
}
