//! Finds the counterparts of functions and threads in another recording, whose addresses and ids are all different.

use crate::function::{self, Function, Naming};
use crate::intern::{NONE, Strings};
use crate::model::Profile;
use crate::text::file_name;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use std::sync::Arc;

/// Changes two profiles so that counterparts, and only they, have equal titles and equal ids.
pub(super) fn align(profiles: &mut [Profile; 2]) {
    align_functions(profiles);
    let [before, after] = profiles;
    forget_numeric_names(before);
    forget_numeric_names(after);
    align_threads(before, after);
}

/// A function of one of the two profiles.
#[derive(Clone)]
struct Member {
    side: usize,
    number: usize,
    function: Function,
    full_name: Arc<str>,
}

/// Functions that count as one.
type Class = Vec<Member>;

fn align_functions(profiles: &mut [Profile; 2]) {
    let classes = classes(profiles.each_ref().map(|profile| &profile.code.functions[..]));
    let latest: Vec<_> = classes.iter().map(|class| &class[class.len() - 1].function).collect();
    let titles = function::titles(&latest);
    for (side, profile) in profiles.iter_mut().enumerate() {
        let own_titles = Arc::make_mut(&mut profile.titles);
        let mut stand_ins = vec![NONE; own_titles.len()];
        for (class, title) in classes.iter().zip(&titles) {
            let mut first = None;
            for member in class.iter().filter(|member| member.side == side) {
                stand_ins[member.number] = *first.get_or_insert(member.number as u32);
                own_titles[member.number] = title.clone();
            }
        }
        let code = Arc::make_mut(&mut profile.code);
        for frame in &mut code.frames {
            frame.function = stand_ins[frame.function as usize];
        }
    }
}

fn classes(sides: [&[Function]; 2]) -> Vec<Class> {
    let mut by_name = BTreeMap::<Arc<str>, Vec<Member>>::new();
    for (side, functions) in sides.into_iter().enumerate() {
        for (number, function) in functions.iter().enumerate() {
            let mut function = function.clone();
            // An address in memory means nothing in another run.
            if function.naming == Naming::Address {
                function = Function::new(function.binary.name.clone(), Naming::Address, function.binary);
            }
            let member = Member { side, number, full_name: function.full_name(), function };
            by_name.entry(member.function.name.clone()).or_default().push(member);
        }
    }
    let [earlier, later] =
        sides.map(|functions| functions.iter().map(|it| &*it.binary.build_id).collect::<FxHashSet<_>>());
    let is_in_both = |build: &[u8]| !build.is_empty() && earlier.contains(build) && later.contains(build);

    let mut classes = Vec::new();
    for namesakes in by_name.into_values() {
        let (same_build, mut rebuilt): (Vec<_>, Vec<_>) =
            namesakes.into_iter().partition(|member| is_in_both(&member.function.binary.build_id));
        classes.extend(pair_in_same_build(same_build));
        for likeness in LIKENESSES {
            for alike in grouped(std::mem::take(&mut rebuilt), |member| likeness.key(member)) {
                match pair(alike, likeness) {
                    Ok(paired) => classes.extend(paired),
                    Err(unpaired) => rebuilt.extend(unpaired),
                }
            }
        }
        classes.extend(apart(rebuilt));
    }
    classes
}

/// Within one build the address decides. A function that one profile has only inlined goes by its declaration.
fn pair_in_same_build(namesakes: Vec<Member>) -> Vec<Class> {
    let declaration = |Member { function, full_name, .. }: &Member| {
        (function.binary.build_id.clone(), full_name.clone(), function.file.clone(), function.line)
    };
    let mut classes = Vec::new();
    for copies in grouped(namesakes, declaration) {
        let starts: FxHashSet<_> = copies.iter().filter_map(|copy| copy.function.start).collect();
        if starts.len() > 1 {
            classes.extend(grouped(copies, |copy| copy.function.start))
        } else {
            classes.push(copies)
        }
    }
    classes
}

/// What two functions of one name have to share, to be taken for the same one in different builds.
#[derive(Clone, Copy)]
struct Likeness {
    binary: bool,
    parameters: bool,
    file: FileLikeness,
}

#[derive(Clone, Copy)]
enum FileLikeness {
    Path,
    Name,
    Any,
}

/// The strictest first.
const LIKENESSES: [Likeness; 8] = {
    const fn likeness(binary: bool, parameters: bool, file: FileLikeness) -> Likeness {
        Likeness { binary, parameters, file }
    }
    [
        likeness(true, true, FileLikeness::Path),
        likeness(true, true, FileLikeness::Name),
        likeness(false, true, FileLikeness::Name),
        likeness(true, true, FileLikeness::Any),
        likeness(false, true, FileLikeness::Any),
        likeness(false, false, FileLikeness::Name),
        likeness(true, false, FileLikeness::Any),
        likeness(false, false, FileLikeness::Any),
    ]
};

impl Likeness {
    fn key(self, member: &Member) -> [Option<Arc<str>>; 3] {
        let function = &member.function;
        let file = match self.file {
            FileLikeness::Path => function.file.clone(),
            FileLikeness::Name => function.file.as_deref().map(|path| file_name(path).into()),
            FileLikeness::Any => None,
        };
        [self.binary.then(|| function.binary.name.clone()), self.parameters.then(|| member.full_name.clone()), file]
    }
}

/// Pairs functions that are alike, or gives them back.
fn pair(mut alike: Vec<Member>, likeness: Likeness) -> Result<Vec<Class>, Vec<Member>> {
    alike.sort_by_key(|member| (member.side, member.function.line));
    let (earlier, later) = alike.split_at(alike.partition_point(|member| member.side == 0));
    let is_one_function = |side: &[Member]| side.iter().all(|member| member.function.line == side[0].function.line);
    let has_own_lines = |side: &[Member]| side.windows(2).all(|two| two[0].function.line != two[1].function.line);
    let is_in_one_file = likeness.parameters && !matches!(likeness.file, FileLikeness::Any);
    match (earlier.len(), later.len()) {
        (0, _) | (_, 0) => Err(alike),
        (1, 1) => Ok(vec![alike]),
        _ if !is_in_one_file => Err(alike),
        // Nothing that outlasts a build tells these apart, so they are compared as a whole.
        _ if is_one_function(earlier) && is_one_function(later) => Ok(vec![alike]),
        // Lambdas keep their order when lines are added above them.
        (before, after) if before == after && has_own_lines(earlier) && has_own_lines(later) => {
            Ok(earlier.iter().zip(later).map(|(before, after)| vec![before.clone(), after.clone()]).collect())
        }
        _ => Ok(grouped(alike, |member| member.function.line).collect()),
    }
}

/// Functions without a counterpart. Those that are only addresses are still one for each binary.
fn apart(members: Vec<Member>) -> impl Iterator<Item = Class> {
    grouped(members, |member| (member.side, (member.function.naming != Naming::Address).then_some(member.number)))
}

/// Each group keeps the order of its members.
fn grouped<K: Ord, F: Fn(&Member) -> K>(members: Vec<Member>, key: F) -> impl Iterator<Item = Class> + use<K, F> {
    let mut groups = BTreeMap::<K, Class>::new();
    for member in members {
        groups.entry(key(&member)).or_default().push(member);
    }
    groups.into_values()
}

/// A thread whose name was not recorded is called by its id, which is of one run only.
fn forget_numeric_names(profile: &mut Profile) {
    let strings: &mut Strings = &mut Arc::make_mut(&mut profile.code).strings;
    for context in &mut profile.contexts {
        if strings[context.comm].strip_prefix(':').is_some_and(|id| id.parse() == Ok(context.tid as i32)) {
            context.comm = strings.intern(crate::code::UNKNOWN);
        }
    }
}

/// The threads of each process by their ids, with their last names.
type Threads<'a> = BTreeMap<u32, BTreeMap<u32, &'a str>>;

fn threads(profile: &Profile) -> Threads<'_> {
    let mut threads = Threads::new();
    for context in &profile.contexts {
        threads.entry(context.pid).or_default().insert(context.tid, &profile.code.strings[context.comm]);
    }
    threads
}

/// Gives the earlier profile's processes and threads the ids of their counterparts.
fn align_threads(before: &mut Profile, after: &Profile) {
    fn process_names<'a>(threads: &Threads<'a>) -> BTreeMap<u32, &'a str> {
        let name = |pid, threads: &BTreeMap<u32, &'a str>| threads.get(pid).or(threads.values().next()).copied();
        threads.iter().filter_map(|(pid, threads)| Some((*pid, name(pid, threads)?))).collect()
    }
    let earlier = threads(before);
    let later = threads(after);
    let pids = pair_ids(&process_names(&earlier), &process_names(&later));
    let mut tids = FxHashMap::default();
    for (old, new) in &pids {
        tids.extend(pair_ids(&earlier[old], &later[new]));
    }
    let later_tids: FxHashSet<u32> = later.values().flat_map(|threads| threads.keys().copied()).collect();
    // One without a counterpart keeps its id, unless that would pair it with a stranger.
    let unpaired = |id: u32, is_taken: bool| if is_taken { NONE } else { id };
    for context in &mut before.contexts {
        context.pid =
            pids.get(&context.pid).copied().unwrap_or(unpaired(context.pid, later.contains_key(&context.pid)));
        context.tid =
            tids.get(&context.tid).copied().unwrap_or(unpaired(context.tid, later_tids.contains(&context.tid)));
    }
}

/// Pairs tasks of the same name in the order of their ids, which is the order in which they started. If their numbers
/// differ and some id is in both, the recordings are of the same tasks, and the ids themselves pair them.
fn pair_ids(earlier: &BTreeMap<u32, &str>, later: &BTreeMap<u32, &str>) -> FxHashMap<u32, u32> {
    let mut by_name = FxHashMap::<&str, [Vec<u32>; 2]>::default();
    for (side, tasks) in [earlier, later].into_iter().enumerate() {
        tasks.iter().for_each(|(&id, name)| by_name.entry(name).or_default()[side].push(id));
    }
    let mut pairs = FxHashMap::default();
    for [old, new] in by_name.into_values() {
        let lasting: Vec<_> = old.iter().filter(|id| new.binary_search(id).is_ok()).map(|&id| (id, id)).collect();
        if old.len() == new.len() || lasting.is_empty() {
            pairs.extend(old.into_iter().zip(new))
        } else {
            pairs.extend(lasting)
        }
    }
    pairs
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::function::tests::function;

    /// The starts of each class's members.
    fn starts(before: &[Function], after: &[Function]) -> Vec<Vec<u64>> {
        let starts = |class: Class| class.iter().filter_map(|member| member.function.start).collect();
        let mut classes: Vec<_> = classes([before, after]).into_iter().map(starts).collect();
        classes.sort();
        classes
    }

    #[test]
    fn namesakes_in_one_build_are_paired_by_address() {
        let work = |start| function("work", "/app", 1, start, None);
        assert_eq!(starts(&[work(1), work(2)], &[work(3), work(2)]), [vec![1], vec![2, 2], vec![3]]);
    }

    #[test]
    fn a_rebuild_may_move_and_rename_everything_but_the_function() {
        let old = |name, start, file, line| function(name, "/old", 1, start, Some((file, line)));
        let new = |name, start, file, line| function(name, "/new", 2, start, Some((file, line)));
        let before = [old("main", 1, "/old.c", 1), old("work", 2, "/1/a.c", 1), old("work", 3, "/1/b.c", 1)];
        let after = [new("main", 11, "/new.c", 5), new("work", 13, "/2/b.c", 2), new("work", 12, "/2/a.c", 9)];
        assert_eq!(starts(&before, &after), [[1, 11], [2, 12], [3, 13]]);

        let before = [old("lambda", 1, "/a.c", 10), old("lambda", 2, "/a.c", 20)];
        let after = [new("lambda", 12, "/a.c", 30), new("lambda", 11, "/a.c", 20)];
        assert_eq!(starts(&before, &after), [[1, 11], [2, 12]]);
    }

    #[test]
    fn what_cannot_be_paired_across_builds_is_compared_as_a_whole() {
        let work = |build, start| function("work", "/app", build, start, None);
        assert_eq!(starts(&[work(1, 1), work(1, 2)], &[work(2, 3), work(2, 4)]), [[1, 2, 3, 4]]);
    }
}
