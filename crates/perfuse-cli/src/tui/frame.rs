//! What is around a pane: the title and the tabs above it, the doubts and the keys below.

use super::panes::Tab;
use super::text::{BOLD, CURSOR, DIM, DOUBT, fit, put_bottom, put_top, width, wrap};
use super::view::{Source, View};
use perfuse_records::Printable;
use ratatui_core::buffer::Buffer;
use ratatui_core::layout::Rect;
use ratatui_core::text::{Line, Span};

/// The keys that are named however narrow the terminal is.
const LAST_KEYS: &str = "? help  q quit";

impl View {
    pub(super) fn draw(&mut self, mut area: Rect, buffer: &mut Buffer) {
        let columns = usize::from(area.width);
        put_top(self.title_line(columns), &mut area, buffer);
        put_top(self.tab_line(), &mut area, buffer);
        if let Some(choices) = self.choices() {
            put_top(Line::styled(Printable(choices).to_string(), BOLD), &mut area, buffer);
        }
        for line in self.last_lines(columns).into_iter().rev() {
            put_bottom(line, &mut area, buffer);
        }
        if let Some(line) = self.doubt_line(columns) {
            put_bottom(line, &mut area, buffer);
        }
        if !area.is_empty() {
            self.panes.of(self.scene.tab).draw(&self.scene, area, buffer);
        }
    }

    fn title_line(&self, columns: usize) -> Line<'static> {
        let summary = Printable(&self.scene.figures.outline.summary);
        let figures = match (self.scene.source, self.span) {
            (Source::Recording, _) => format!("  {summary}"),
            (_, None) => "  starting".into(),
            (_, Some(span)) => format!("  last {:.1} s: {summary}", span.as_secs_f64()),
        };
        let state = if self.is_paused { " PAUSED " } else { "" };
        let title = fit(&self.title, columns.saturating_sub(width(&figures) + state.len()));
        Line::from_iter([Span::styled(title, BOLD), Span::styled(state, CURSOR), figures.into()])
    }

    fn tab_line(&self) -> Line<'static> {
        let label = |(number, &tab): (usize, &Tab)| {
            let label = format!(" {number} {} ", tab.name());
            if tab == self.scene.tab { Span::styled(label, CURSOR) } else { label.into() }
        };
        (1..).zip(self.tabs()).map(label).collect()
    }

    /// All that makes the figures other than those of the whole profile.
    fn choices(&self) -> Option<String> {
        let focus = &self.scene.focus;
        let thread = focus.thread.map(|tid| {
            let thread = self.scene.figures.threads.iter().find(|thread| thread.tid == Some(tid));
            format!("only thread {tid}{}", thread.map_or(String::new(), |thread| format!(" ({})", thread.name)))
        });
        let own_code = focus.own_code.then(|| "charged to own code".to_owned());
        let search = &self.scene.search;
        let search = (!search.is_empty() && !self.is_typing).then(|| format!("search: {}", search.typed()));
        let choices: Vec<_> = [thread, own_code, search].into_iter().flatten().collect();
        (!choices.is_empty()).then(|| choices.join("; "))
    }

    /// The doubt that matters most, and the way to all of them.
    fn doubt_line(&self, columns: usize) -> Option<Line<'static>> {
        if self.is_preview {
            return Some(Line::styled("note: lines and inlined functions follow once debug info has been read", DOUBT));
        }
        let notes = &self.scene.figures.notes;
        let first = notes.first().filter(|_| self.scene.tab != Tab::Doubts)?;
        let more = if notes.len() > 1 { format!(" (7: all {})", notes.len()) } else { " (7)".into() };
        let room = columns.saturating_sub(more.len());
        let lines = wrap(&format!("note: {first}"), room.saturating_sub(1));
        let start = format!("{}{}", lines[0].trim_end(), if lines.len() > 1 { "…" } else { "" });
        Some(Line::styled(start + &more, DOUBT))
    }

    /// The search as it is typed, a message, or the keys.
    fn last_lines(&mut self, columns: usize) -> Vec<Line<'static>> {
        if self.is_typing {
            let typed = format!("/{}", Printable(self.scene.search.typed()));
            return vec![Line::from_iter([typed.into(), Span::styled(" ", CURSOR)])];
        }
        if let Some(message) = &self.message {
            return wrap(message, columns).into_iter().map(|line| Line::styled(line, BOLD)).collect();
        }
        let mut keys = self.panes.of(self.scene.tab).keys(&self.scene).to_vec();
        if self.scene.source != Source::Recording {
            keys.extend([if self.is_paused { "p go on" } else { "p pause" }, "s save"]);
        }
        keys.extend((self.measures.len() > 1).then_some("e measure"));
        keys.extend(["/ search", "o own code"]);
        let mut line = String::new();
        for key in keys {
            if width(&line) + width(key) + 2 + LAST_KEYS.len() <= columns {
                line += &format!("{key}  ");
            }
        }
        vec![Line::styled(line + LAST_KEYS, DIM)]
    }
}
