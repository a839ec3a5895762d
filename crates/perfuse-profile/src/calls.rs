//! Call graphs as text: who calls a function, and what it calls.

use crate::intern::NONE;
use crate::model::Profile;
use crate::text::{means_function, percent, printable};
use crate::tree::{Kind, ROOT, Tree};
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
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Shape {
    Tree,
    Callees,
    Callers,
}

impl CallGraph {
    fn new(shape: Shape) -> Self {
        Self { shape, function: None, weight: Weight::Period, min_percent: 0.5 }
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
type Visit = (u32, u64);

/// The nodes that one line of the graph stands for.
struct Branch {
    name: u32,
    weight: u64,
    visits: Vec<Visit>,
}

fn write(profile: &Profile, graph: &CallGraph, out: &mut dyn Write) -> io::Result<()> {
    let scale = Scale::new(profile, graph.weight)?;
    let tree = Tree::new(profile, &scale, true);
    let whole = tree.call(ROOT).total;
    let least = |of: u64| ((of as f64 * graph.min_percent / 100.0).ceil() as u64).max(1);
    let mut own = vec![0u64; tree.kinds.len()];
    for entry in &profile.entries {
        let own = &mut own[profile.code.symbol_at(profile.nodes[entry.stack as usize].location) as usize];
        *own = own.saturating_add(scale.of(profile, entry));
    }
    let mut tops = match (graph.shape, &graph.function) {
        (Shape::Tree, _) => vec![Branch { name: tree.call(ROOT).name, weight: whole, visits: vec![(ROOT, whole)] }],
        (_, Some(wanted)) => {
            let found = outermost_calls(&tree, |name, _| means_function(wanted, &tree.names[name]));
            if found.is_empty() {
                return Err(not_found(&tree, wanted));
            }
            found
        }
        (Shape::Callees, None) => outermost_calls(&tree, |_, total| total >= least(whole)),
        (Shape::Callers, None) => outermost_calls(&tree, |name, _| own[name as usize] >= least(whole)),
    };
    let by_own = graph.shape == Shape::Callers;
    tops.sort_by_key(|top| (Reverse(if by_own { own[top.name as usize] } else { top.weight }), &tree.names[top.name]));

    let mut out = BufWriter::with_capacity(1 << 16, out);
    let what = match graph.shape {
        Shape::Tree => "Call tree",
        Shape::Callees => "Callees",
        Shape::Callers => "Callers",
    };
    writeln!(out, "{what}, as shares of {}", printable(&scale.describe(whole)))?;
    let mut printer = Printer { tree: &tree, whole, upwards: by_own, tallies: vec![(0, NONE); own.len()] };
    for top in tops.into_iter().filter(|top| top.weight > 0) {
        write!(out, "\n{:6.2}%  {}", percent(top.weight, whole), printable(&tree.names[top.name]))?;
        match own[top.name as usize] {
            0 => writeln!(out)?,
            own => writeln!(out, "  (self {:.2}%)", percent(own, whole))?,
        }
        printer.write(&top.visits, least(if graph.function.is_some() { top.weight } else { whole }), &mut out)?;
    }
    out.flush()
}

/// For each function that `wanted` accepts by its name and total weight, its calls that are inside no other of its own.
fn outermost_calls(tree: &Tree, wanted: impl Fn(u32, u64) -> bool) -> Vec<Branch> {
    let (mut totals, mut outermost) = (vec![0u64; tree.kinds.len()], Vec::new());
    // How often each name is on the path to the node at hand. The extra place takes what is no function.
    let (mut open, mut path) = (vec![0u32; totals.len() + 1], Vec::new());
    for (node, depth) in tree.depth_first(0) {
        path.drain(depth..).for_each(|name: usize| open[name] -= 1);
        let (call, name) = (tree.call(node), tree.call(node).name as usize);
        // A thread may have the name of a function.
        let is_function = depth > 1 && tree.kinds[name] != Kind::Heading;
        if is_function && open[name] == 0 {
            totals[name] = totals[name].saturating_add(call.total);
            outermost.push(node);
        }
        let counted = if is_function { name } else { totals.len() };
        open[counted] += 1;
        path.push(counted);
    }
    let (mut branches, mut branch_of) = (Vec::new(), vec![NONE; totals.len()]);
    for (name, &weight) in (0..).zip(&totals).filter(|&(name, &total)| total > 0 && wanted(name, total)) {
        branch_of[name as usize] = branches.len() as u32;
        branches.push(Branch { name, weight, visits: Vec::new() });
    }
    for node in outermost {
        if let Some(branch) = branches.get_mut(branch_of[tree.call(node).name as usize] as usize) {
            branch.visits.push((node, tree.call(node).total));
        }
    }
    branches
}

fn not_found(tree: &Tree, wanted: &str) -> io::Error {
    let lower = wanted.to_lowercase();
    let mut similar = outermost_calls(tree, |name, _| tree.names[name].to_lowercase().contains(&lower));
    similar.sort_by_key(|branch| Reverse(branch.weight));
    let names: Vec<_> = similar.iter().take(5).map(|branch| &tree.names[branch.name]).collect();
    let cure = if names.is_empty() { "the table lists them all".into() } else { format!("try {}", names.join(" or ")) };
    io::Error::new(io::ErrorKind::NotFound, format!("no stack has a function called {wanted}; {cure}"))
}

struct Printer<'a> {
    tree: &'a Tree,
    whole: u64,
    upwards: bool,
    /// Scratch space: for each name, its weight among the neighbours at hand, and its branch.
    tallies: Vec<(u64, u32)>,
}

impl Printer<'_> {
    /// Writes all that lies beyond `visits`. A chain without forks keeps its indentation.
    fn write(&mut self, visits: &[Visit], least: u64, out: &mut impl Write) -> io::Result<()> {
        let mut margin = String::new();
        // A branch, the length of its margin, and whether it is the last of a fork, if it is in one.
        let mut pending: Vec<(Branch, usize, Option<bool>)> = Vec::new();
        let push = |pending: &mut Vec<_>, branches: Vec<Branch>, margin: usize, fork: bool| {
            let fork = fork || branches.len() > 1;
            let numbered = branches.into_iter().rev().enumerate();
            pending.extend(numbered.map(|(index, branch)| (branch, margin, fork.then_some(index == 0))));
        };
        push(&mut pending, self.neighbours(visits, least), 0, true);
        while let Some((branch, length, last)) = pending.pop() {
            let (mark, below) = match last {
                None => ("", ""),
                Some(false) => ("├─ ", "│  "),
                Some(true) => ("└─ ", "   "),
            };
            margin.truncate(length);
            let name = printable(&self.tree.names[branch.name]);
            writeln!(out, "{:6.2}%  {margin}{mark}{name}", percent(branch.weight, self.whole))?;
            margin.push_str(below);
            push(&mut pending, self.neighbours(&branch.visits, least), margin.len(), false);
        }
        Ok(())
    }

    fn each_neighbour(tree: &Tree, upwards: bool, visits: &[Visit], mut each: impl FnMut(u32, Visit)) {
        for &(node, weight) in visits {
            let parent = tree.call(node).parent;
            if !upwards {
                tree.children(node).iter().for_each(|&to| each(tree.call(to).name, (to, tree.call(to).total)));
            } else if parent != ROOT {
                each(tree.call(parent).name, (parent, weight));
            }
        }
    }

    /// The callers or callees of `visits` that weigh at least `least`, merged by name, heaviest first.
    fn neighbours(&mut self, visits: &[Visit], least: u64) -> Vec<Branch> {
        let (tree, tallies) = (self.tree, &mut self.tallies);
        let (mut names, mut branches) = (Vec::new(), Vec::new());
        Self::each_neighbour(tree, self.upwards, visits, |name, (_, weight)| {
            let tally = &mut tallies[name as usize].0;
            names.extend((*tally == 0).then_some(name));
            *tally = tally.saturating_add(weight);
        });
        for &name in &names {
            let (weight, branch) = &mut tallies[name as usize];
            if *weight >= least {
                *branch = branches.len() as u32;
                branches.push(Branch { name, weight: *weight, visits: Vec::new() });
            }
        }
        if !branches.is_empty() {
            Self::each_neighbour(tree, self.upwards, visits, |name, visit| {
                if let Some(branch) = branches.get_mut(tallies[name as usize].1 as usize) {
                    branch.visits.push(visit);
                }
            });
        }
        names.iter().for_each(|&name| tallies[name as usize] = (0, NONE));
        branches.sort_by_key(|branch| (Reverse(branch.weight), &tree.names[branch.name]));
        branches
    }
}
