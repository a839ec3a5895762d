//! Long names in little room.

use std::borrow::Cow;
use std::ops::Range;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// A function's name in at most `width` columns of a terminal. It loses no more than it must: first generic arguments and
/// parameters, the deepest first; then the paths within brackets; then the start of its own path; and last its middle.
///
/// ```
/// let name = "std::vector<std::pair<int, long>>::push_back";
/// assert_eq!(perfuse_profile::shorten(name, 40), "std::vector<std::pair<…>>::push_back");
/// assert_eq!(perfuse_profile::shorten(name, 24), "…::vector<…>::push_back");
/// ```
pub fn shorten(name: &str, width: usize) -> Cow<'_, str> {
    if name.width() <= width {
        return name.into();
    }
    let mut name = without_arguments(name, width);
    if name.width() > width {
        name = without_alternatives(&name);
    }
    if name.width() > width {
        name = without_inner_paths(&name);
    }
    if name.width() > width {
        name = without_outer_path(&name, width);
    }
    cut_middle(&name, width).into_owned().into()
}

/// Any text in at most `width` columns, with both its ends.
#[doc(hidden)]
pub fn cut_middle(text: &str, width: usize) -> Cow<'_, str> {
    if text.width() <= width {
        return text.into();
    }
    let Some(room) = width.checked_sub(1) else { return "".into() };
    let head = &text[..fitting_bytes(text.chars(), room / 2)];
    let tail = &text[text.len() - fitting_bytes(text.chars().rev(), room - head.width())..];
    format!("{head}…{tail}").into()
}

/// The length of as many characters as fit.
fn fitting_bytes(characters: impl Iterator<Item = char>, width: usize) -> usize {
    let mut used = 0;
    let fitting = characters.take_while(|c| {
        used += c.width().unwrap_or(1);
        used <= width
    });
    fitting.map(char::len_utf8).sum()
}

/// What stands between two brackets.
struct Group {
    inside: Range<usize>,
    /// Whether it holds the arguments or the parameters of the name before it. `<A as B>`, `<module>` and ` (a.c)` do not.
    is_arguments: bool,
    /// How many groups of arguments it is in.
    depth: usize,
}

/// In the order of their ends, so the inner before the outer.
fn groups(name: &str) -> Vec<Group> {
    let mut open: Vec<Group> = Vec::new();
    let mut closed = Vec::new();
    for (at, c) in name.char_indices() {
        let before = &name[..at];
        let is_operator = ["operator", "operator<", "operator>", "operator<="].iter().any(|it| before.ends_with(it));
        match c {
            '<' | '>' if is_operator || before.ends_with('-') => {}
            '<' | '(' | '[' => {
                let follows_name = before.ends_with(|c: char| c.is_alphanumeric() || "_>)}".contains(c));
                let follows_operator = open.is_empty() && before.ends_with(|c| "<=+-*/%&|^!~]".contains(c));
                let is_arguments = follows_name || follows_operator || (c == '<' && before.ends_with("::"));
                let depth = open.last().map_or(0, |outer| outer.depth + usize::from(outer.is_arguments));
                open.push(Group { inside: at + 1..at + 1, is_arguments, depth });
            }
            '>' | ')' | ']' => closed.extend(open.pop().map(|group| Group { inside: group.inside.start..at, ..group })),
            _ => {}
        }
    }
    closed
}

/// Leaves as many levels of arguments as fit.
fn without_arguments(name: &str, width: usize) -> String {
    let mut groups = groups(name);
    groups.retain(|group| group.is_arguments && group.inside.len() > 1);
    let mut short = name.to_owned();
    // Each level takes columns, so deeper ones cannot fit.
    let deepest = groups.iter().map(|group| group.depth).max().unwrap_or(0).min(width);
    for depth in (0..=deepest).rev() {
        short.clear();
        let mut copied = 0;
        for Group { inside, .. } in groups.iter().filter(|group| group.depth == depth) {
            short.extend([&name[copied..inside.start], "…"]);
            copied = inside.end;
        }
        short.push_str(&name[copied..]);
        if short.width() <= width {
            break;
        }
    }
    short
}

/// Makes `first (or …)` of the title of folded code.
fn without_alternatives(name: &str) -> String {
    let is_list =
        |group: &Group| name[..group.inside.start].ends_with(" (") && name[group.inside.clone()].starts_with("or ");
    match groups(name).into_iter().find(is_list) {
        Some(Group { inside, .. }) => format!("{}or …{}", &name[..inside.start], &name[inside.end..]),
        None => name.into(),
    }
}

/// Makes `<Vec<…> as Drop>::drop` of `<alloc::vec::Vec<…> as core::ops::Drop>::drop`.
fn without_inner_paths(name: &str) -> String {
    let is_first = |group: &Group| group.inside.start == 1;
    let Some(Group { inside, .. }) = groups(name).into_iter().find(is_first) else { return name.into() };
    let mut short = String::new();
    for part in name[..inside.end].split_inclusive("::") {
        let module = part.strip_suffix("::");
        short
            .push_str(module.map_or(part, |module| module.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_')));
    }
    short + &name[inside.end..]
}

/// Leaves as much of the end of the path as fits, and at least two parts: a closure or a method means little alone.
fn without_outer_path(name: &str, width: usize) -> String {
    let mut is_bracketed = vec![false; name.len()];
    let mut outermost_start = name.len();
    for Group { inside, .. } in groups(name).into_iter().rev() {
        if inside.start < outermost_start {
            outermost_start = inside.start;
            is_bracketed[inside].fill(true);
        }
    }
    let colons = name.rmatch_indices("::").map(|(at, _)| at);
    let dots = name.rmatch_indices(['.', '/']).map(|(at, _)| at + 1);
    let starts: Vec<_> = if name.contains("::") { colons.collect() } else { dots.collect() };
    let mut tails = starts.into_iter().filter(|&at| is_bracketed.get(at) != Some(&true)).map(|at| &name[at..]).skip(1);
    let Some(shortest) = tails.next() else { return name.into() };
    format!("…{}", tails.take_while(|tail| tail.width() < width).last().unwrap_or(shortest))
}

#[cfg(test)]
mod tests {
    use super::*;

    const FROM_ITER: &str = "<alloc::vec::Vec<T, A> as core::iter::FromIterator<app::Row<u8>>>::from_iter";

    #[test]
    fn a_name_loses_what_matters_least() {
        for (name, width, short) in [
            (FROM_ITER, 76, FROM_ITER),
            (FROM_ITER, 75, "<alloc::vec::Vec<T, A> as core::iter::FromIterator<app::Row<…>>>::from_iter"),
            (FROM_ITER, 70, "<alloc::vec::Vec<…> as core::iter::FromIterator<…>>::from_iter"),
            (FROM_ITER, 40, "<Vec<…> as FromIterator<…>>::from_iter"),
            (FROM_ITER, 25, "<Vec<…> as F…>::from_iter"),
            ("app::run::<fn(u8) -> u16>::{{closure}}", 30, "app::run::<…>::{{closure}}"),
            ("Out<int, long>::operator<<(char const*)", 24, "Out<…>::operator<<(…)"),
            ("Less<int, long>::operator()(int, int) (a.cc:12)", 35, "Less<…>::operator()(…) (a.cc:12)"),
            ("(anonymous namespace)::Parser::parse", 20, "…::Parser::parse"),
            ("java.util.concurrent.ConcurrentHashMap.get", 35, "…concurrent.ConcurrentHashMap.get"),
            ("example.com/shop/cart.(*List[go.shape.int]).Add", 24, "…cart.(*List[…]).Add"),
            ("app::first (or app::second, app::third) (inlined)", 30, "app::first (or …) (inlined)"),
            ("解析器解析器解析器", 8, "解…析器"),
        ] {
            assert_eq!(shorten(name, width), short);
        }
    }

    #[test]
    fn any_name_fits_any_width() {
        let mut random = testkit::Random(1);
        let pieces = ["<", ">", "(", ")", "[", "]", "::", ":", ".", "/", "a", "é", "解", " ", "-", "operator"];
        for _ in 0..5000 {
            let name: String = (0..random.below(30)).map(|_| *random.pick(&pieces)).collect();
            let width = random.below(30);
            let short = shorten(&name, width);
            assert!(short.width() <= width && (name.width() > width || short == name), "{name} in {width}: {short}");
        }
        assert_eq!(shorten(&("a<".repeat(8000) + &">".repeat(8000)), 10), "a<a<a<…>>>");
    }
}
