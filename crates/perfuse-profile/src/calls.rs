//! Call graphs as text: who calls a function, and what it calls.

use crate::intern::NONE;
use crate::model::Profile;
use crate::table::{Key, fit};
use crate::text::{percent, printable};
use crate::tree::{self, Kind, ROOT, Tree};
use crate::weight::{Scale, Weight};
use std::cmp::Reverse;
use std::io::{self, BufWriter, Write};

/// Which call graph [`Profile::write_call_graph`] writes.
///
/// Every figure is a share of the whole profile. A recursive function is taken at its outermost call, so that no sample
/// counts twice.
#[derive(Clone, Debug)]
#[must_use]
pub struct CallGraph {
    shape: Shape,
    function: Option<String>,
    weight: Weight,
    min_percent: f64,
    width: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Shape {
    Tree,
    Callees,
    Callers,
}

impl CallGraph {
    fn new(shape: Shape) -> Self {
        Self { shape, function: None, weight: Weight::Period, min_percent: 0.5, width: None }
    }

    /// One tree from the threads down.
    pub fn tree() -> Self {
        Self::new(Shape::Tree)
    }

    /// For each function, in the order of total cost, the tree of what it calls.
    pub fn callees() -> Self {
        Self::new(Shape::Callees)
    }

    /// For each function, in the order of its own cost, the tree of its callers.
    pub fn callers() -> Self {
        Self::new(Shape::Callers)
    }

    /// Only the functions of this name, however light. Its path (`app::`) and its parameters may be left out.
    /// It has no effect on [`tree`](Self::tree).
    pub fn of(self, function: impl Into<String>) -> Self {
        Self { function: Some(function.into()), ..self }
    }

    /// What the shares are shares of; [`Weight::Period`] by default.
    pub fn weight(self, weight: Weight) -> Self {
        Self { weight, ..self }
    }

    /// Leaves out branches below this share, 0.5 by default. With [`of`](Self::of), it is a share of the function.
    pub fn min_percent(self, min_percent: f64) -> Self {
        Self { min_percent, ..self }
    }

    /// Makes it fit a terminal of this many columns, by [shortening](crate::shorten) names.
    pub fn width(self, columns: Option<usize>) -> Self {
        Self { width: columns, ..self }
    }
}

impl Profile {
    /// Writes a call graph as indented text.
    ///
    /// # Errors
    /// `NotFound` if [`CallGraph::of`] names a function that is in no stack.
    pub fn write_call_graph(&self, graph: &CallGraph, mut out: impl Write) -> io::Result<()> {
        write(self, graph, &mut out)
    }
}

/// A node of the tree, and the weight that reaches it on the way that is being followed.
#[derive(Clone, Copy)]
struct Visit {
    node: u32,
    weight: u64,
}

/// The nodes that one line of the graph stands for.
struct Branch {
    item: u32,
    weight: u64,
    visits: Vec<Visit>,
}

fn write(profile: &Profile, graph: &CallGraph, out: &mut dyn Write) -> io::Result<()> {
    let scale = Scale::new(profile, graph.weight)?;
    let tree = Tree::new(profile, tree::Shape::FULL, |entry| scale.of(entry));
    let whole = tree.call(ROOT).total;
    let least = |of: u64| ((of as f64 * graph.min_percent / 100.0).ceil() as u64).max(1);
    let mut own = vec![0u64; tree.items.all.len()];
    for entry in &profile.entries {
        let own = &mut own[profile.code.function_at(profile.leaf(entry)) as usize];
        *own = own.saturating_add(scale.of(entry));
    }
    let mut tops = match (graph.shape, &graph.function) {
        (Shape::Tree, _) => {
            vec![Branch {
                item: tree.call(ROOT).item,
                weight: whole,
                visits: vec![Visit { node: ROOT, weight: whole }],
            }]
        }
        (_, Some(wanted)) => {
            let found = outermost_calls(&tree, |function, _| profile.is_called(function as usize, wanted));
            if found.is_empty() {
                return Err(not_found(&tree, wanted));
            }
            found
        }
        (Shape::Callees, None) => outermost_calls(&tree, |_, total| total >= least(whole)),
        (Shape::Callers, None) => outermost_calls(&tree, |function, _| own[function as usize] >= least(whole)),
    };
    let upwards = graph.shape == Shape::Callers;
    let name = |top: &Branch| &tree.items[top.item].unique_name;
    tops.sort_by_key(|top| (Reverse(if upwards { own[top.item as usize] } else { top.weight }), name(top)));

    let mut out = BufWriter::with_capacity(1 << 16, out);
    let what = match graph.shape {
        Shape::Tree => "Call tree",
        Shape::Callees => "Callees",
        Shape::Callers => "Callers",
    };
    writeln!(out, "{what}, as shares of {}", printable(&scale.describe(whole)))?;
    let mut printer =
        Printer { tree: &tree, whole, upwards, width: graph.width, tallies: vec![Tally::EMPTY; own.len()] };
    for top in tops.into_iter().filter(|top| top.weight > 0) {
        let own = match own[top.item as usize] {
            0 => String::new(),
            own => format!("  (self {:.2}%)", percent(own, whole)),
        };
        writeln!(out)?;
        printer.write_line(&top, "", &own, &mut out)?;
        printer.write(&top.visits, least(if graph.function.is_some() { top.weight } else { whole }), &mut out)?;
    }
    out.flush()
}

/// For each function that `wanted` accepts by its number and total weight, its calls that are inside no other of its own.
fn outermost_calls(tree: &Tree, wanted: impl Fn(u32, u64) -> bool) -> Vec<Branch> {
    let mut totals = vec![0u64; tree.items.all.len()];
    let mut outermost = Vec::new();
    // The items on the way to the node at hand, and how often each is among them.
    let mut path = Vec::new();
    let mut open = vec![0u32; totals.len()];
    for (node, depth) in tree.depth_first(0) {
        path.drain(depth..).for_each(|item: usize| open[item] -= 1);
        let item = tree.call(node).item as usize;
        if open[item] == 0 && tree.item(node).kind != Kind::Heading {
            totals[item] = totals[item].saturating_add(tree.call(node).total);
            outermost.push(node);
        }
        open[item] += 1;
        path.push(item);
    }
    let mut branches = Vec::new();
    let mut branch_of = vec![NONE; totals.len()];
    for (item, &weight) in (0..).zip(&totals).filter(|&(item, &total)| total > 0 && wanted(item, total)) {
        branch_of[item as usize] = branches.len() as u32;
        branches.push(Branch { item, weight, visits: Vec::new() });
    }
    for node in outermost {
        if let Some(branch) = branches.get_mut(branch_of[tree.call(node).item as usize] as usize) {
            branch.visits.push(Visit { node, weight: tree.call(node).total });
        }
    }
    branches
}

fn not_found(tree: &Tree, wanted: &str) -> io::Error {
    let lower = wanted.to_lowercase();
    let mut similar = outermost_calls(tree, |item, _| tree.items[item].name.to_lowercase().contains(&lower));
    similar.sort_by_key(|branch| Reverse(branch.weight));
    let names: Vec<_> = similar.iter().take(5).map(|branch| &*tree.items[branch.item].unique_name).collect();
    let cure = if names.is_empty() { "the table lists them all".into() } else { format!("try {}", names.join(" or ")) };
    io::Error::new(io::ErrorKind::NotFound, format!("no stack has a function called {wanted}; {cure}"))
}

struct Printer<'a> {
    tree: &'a Tree<'a>,
    whole: u64,
    upwards: bool,
    width: Option<usize>,
    /// Scratch space, with one for each item.
    tallies: Vec<Tally>,
}

/// An item among the neighbours at hand.
#[derive(Clone, Copy)]
struct Tally {
    weight: u64,
    branch: u32,
}

impl Tally {
    const EMPTY: Self = Self { weight: 0, branch: NONE };
}

/// A line that is still to be written.
struct Pending {
    branch: Branch,
    /// The length of what stands before it.
    margin: usize,
    position: Position,
}

#[derive(Clone, Copy)]
enum Position {
    /// It continues the line above.
    Only,
    InFork,
    LastInFork,
}

impl Printer<'_> {
    /// Writes all that lies beyond `visits`. A chain without forks keeps its indentation.
    fn write(&mut self, visits: &[Visit], least: u64, out: &mut impl Write) -> io::Result<()> {
        let mut margin = String::new();
        let mut pending = Vec::new();
        queue(&mut pending, self.neighbours(visits, least), 0, Position::LastInFork);
        while let Some(line) = pending.pop() {
            let (mark, below) = match line.position {
                Position::Only => ("", ""),
                Position::InFork => ("├─ ", "│  "),
                Position::LastInFork => ("└─ ", "   "),
            };
            margin.truncate(line.margin);
            margin.push_str(mark);
            self.write_line(&line.branch, &margin, "", out)?;
            margin.truncate(line.margin);
            margin.push_str(below);
            queue(&mut pending, self.neighbours(&line.branch.visits, least), margin.len(), Position::Only);
        }
        Ok(())
    }

    /// Writes a branch's share, and its name between two texts.
    fn write_line(&self, branch: &Branch, before: &str, after: &str, out: &mut impl Write) -> io::Result<()> {
        const SHARE_COLUMNS: usize = "100.00%  ".len();
        let name = printable(&self.tree.items[branch.item].unique_name);
        let room = self.width.map(|width| width.saturating_sub(SHARE_COLUMNS + before.chars().count() + after.len()));
        writeln!(out, "{:6.2}%  {before}{}{after}", percent(branch.weight, self.whole), fit(&name, Key::Symbol, room))
    }

    fn each_neighbour(tree: &Tree, upwards: bool, visits: &[Visit], mut each: impl FnMut(u32, Visit)) {
        for visit in visits {
            let parent = tree.call(visit.node).parent;
            if !upwards {
                for &node in tree.children(visit.node) {
                    each(tree.call(node).item, Visit { node, weight: tree.call(node).total });
                }
            } else if parent != ROOT {
                each(tree.call(parent).item, Visit { node: parent, weight: visit.weight });
            }
        }
    }

    /// The callers or callees of `visits` that weigh at least `least`, merged by function, heaviest first.
    fn neighbours(&mut self, visits: &[Visit], least: u64) -> Vec<Branch> {
        let Self { tree, upwards, ref mut tallies, .. } = *self;
        let mut items = Vec::new();
        Self::each_neighbour(tree, upwards, visits, |item, visit| {
            let tally = &mut tallies[item as usize];
            if tally.weight == 0 {
                items.push(item);
            }
            tally.weight = tally.weight.saturating_add(visit.weight);
        });
        let mut branches = Vec::new();
        for &item in &items {
            let tally = &mut tallies[item as usize];
            if tally.weight >= least {
                tally.branch = branches.len() as u32;
                branches.push(Branch { item, weight: tally.weight, visits: Vec::new() });
            }
        }
        if !branches.is_empty() {
            Self::each_neighbour(tree, upwards, visits, |item, visit| {
                if let Some(branch) = branches.get_mut(tallies[item as usize].branch as usize) {
                    branch.visits.push(visit);
                }
            });
        }
        items.iter().for_each(|&item| tallies[item as usize] = Tally::EMPTY);
        branches.sort_by_key(|branch| (Reverse(branch.weight), &tree.items[branch.item].unique_name));
        branches
    }
}

/// Queues branches so that the first comes out first. If there is only one, it has the position `alone`.
fn queue(pending: &mut Vec<Pending>, branches: Vec<Branch>, margin: usize, alone: Position) {
    let mut position = if branches.len() == 1 { alone } else { Position::LastInFork };
    for branch in branches.into_iter().rev() {
        pending.push(Pending { branch, margin, position });
        position = Position::InFork;
    }
}
