//! The tree of scopes at one moment, as text and JSON.

use super::{ROOT, tree::Tree};
use crate::doubt::{self, Doubt};
use crate::measure::{Cost, cost::Setup, json};
use perfuse_records::Printable;
use std::{fmt, sync::Arc};

/// The costs of [`Scopes`](super::Scopes). It displays as a tree with a column for each event; a number with a doubt has
/// a mark that is explained below.
#[derive(Clone, Debug)]
pub struct Report {
    setup: Arc<Setup>,
    scopes: Vec<ScopeCost>,
    doubts: Vec<Doubt>,
}

/// One scope of a [`Report`].
#[derive(Clone, Debug)]
pub struct ScopeCost {
    name: String,
    calls: u64,
    cost: Cost,
    children: Vec<ScopeCost>,
}

impl ScopeCost {
    /// The name that the scope was entered by.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The number of guards, futures and spans. A future or span counts once, however often it ran.
    pub fn calls(&self) -> u64 {
        self.calls
    }

    /// The sum of all calls, on all threads.
    pub fn cost(&self) -> &Cost {
        &self.cost
    }

    /// The scopes inside it, in the order in which they first appeared.
    pub fn children(&self) -> &[ScopeCost] {
        &self.children
    }

    fn to_json(&self) -> String {
        format!(
            r#"{{"name":{},"calls":{},"sections":{},"counters":{},"children":{}}}"#,
            json::string(&self.name),
            self.calls,
            self.cost.sections(),
            self.cost.counters_json(),
            json::list(self.children.iter().map(Self::to_json))
        )
    }

    fn rows(&self, depth: usize, rows: &mut Vec<Vec<String>>, doubts: &mut Vec<Doubt>) {
        let mut row = vec![format!("{}{}", "  ".repeat(depth), Printable(&self.name)), self.calls.to_string()];
        for (event, amount) in self.cost.iter() {
            let mut cell = String::new();
            for doubt in amount.doubts() {
                let known = doubts.iter().position(|other| *other == doubt);
                cell += &format!("[{}] ", known.unwrap_or(doubts.len()) + 1);
                doubts.extend(known.is_none().then_some(doubt));
            }
            row.push(cell + &amount.text(event));
        }
        rows.push(row);
        self.children.iter().for_each(|child| child.rows(depth + 1, rows, doubts));
    }
}

fn children(tree: &Tree, parent: usize, setup: &Arc<Setup>) -> Vec<ScopeCost> {
    let mut indices: Vec<usize> = tree.nodes[parent].children.values().map(|place| place.index).collect();
    indices.sort_unstable();
    let scope = |index: usize| {
        let (node, total) = (&tree.nodes[index], tree.total(index));
        let (name, calls, cost) = (node.name.clone(), node.calls + total.calls, Cost::new(setup, &total.tally));
        ScopeCost { name, calls, cost, children: children(tree, index, setup) }
    };
    let is_used = |scope: &ScopeCost| scope.calls > 0 || scope.cost.sections() > 0 || !scope.children.is_empty();
    indices.into_iter().map(scope).filter(is_used).collect()
}

impl Report {
    pub(super) fn new(tree: &Tree, setup: &Arc<Setup>) -> Self {
        let doubts = [&setup.doubts[..], &tree.doubts].concat();
        Self { setup: setup.clone(), scopes: children(tree, ROOT, setup), doubts }
    }

    /// The outermost scopes, in the order in which they first appeared.
    pub fn scopes(&self) -> &[ScopeCost] {
        &self.scopes
    }

    /// A scope by its names, from the outermost on.
    pub fn get(&self, path: &[&str]) -> Option<&ScopeCost> {
        let (first, rest) = path.split_first()?;
        let outermost = self.scopes.iter().find(|scope| scope.name == *first)?;
        rest.iter().try_fold(outermost, |outer, name| outer.children.iter().find(|scope| scope.name == *name))
    }

    /// The cause and cure of what is unavailable or left out.
    pub fn doubts(&self) -> &[Doubt] {
        &self.doubts
    }

    /// A JSON object with `scopes`, `notes` and `doubts`. Each scope has `name`, `calls`, `sections`, `counters` and
    /// `children`.
    pub fn to_json(&self) -> String {
        let scopes = json::list(self.scopes.iter().map(ScopeCost::to_json));
        format!(r#"{{"scopes":{scopes},{}}}"#, json::doubt_fields(&self.doubts))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = self.setup.events.iter().map(|event| Printable(event.name()).to_string());
        let mut rows = vec![["scope".into(), "calls".into()].into_iter().chain(names).collect()];
        let mut doubts = Vec::new();
        self.scopes.iter().for_each(|scope| scope.rows(0, &mut rows, &mut doubts));
        let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(80);
        let widths: Vec<usize> = (0..rows[0].len()).map(width).collect();
        for (number, row) in rows.iter().enumerate() {
            write!(f, "{}{:<2$}", if number == 0 { "" } else { "\n" }, row[0], widths[0])?;
            row.iter().zip(&widths).skip(1).try_for_each(|(cell, &width)| write!(f, "  {cell:>width$}"))?;
        }
        doubts.iter().enumerate().try_for_each(|(index, doubt)| write!(f, "\n[{}] {doubt}", index + 1))?;
        doubt::notes(&self.doubts).iter().try_for_each(|note| write!(f, "\nnote: {}", Printable(note)))
    }
}
