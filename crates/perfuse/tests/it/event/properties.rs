//! Properties of the syntax. They are seeded, and a failure is shrunk to a small case.

use super::syntax::catalog;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::{Config, RngSeed, TestRunner};
use std::cell::Cell;

fn check<S: Strategy>(cases: u32, strategy: S, property: impl Fn(S::Value)) {
    let config = Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let verdict = TestRunner::new(config).run(&strategy, |value| {
        property(value);
        Ok(())
    });
    verdict.unwrap_or_else(|failure| panic!("{failure}"));
}

/// An event's text, and what it must mean.
#[derive(Clone, Debug)]
struct Spelled {
    text: String,
    type_: u32,
    config: u64,
    period: u64,
    letters: Vec<char>,
}

fn any_event() -> impl Strategy<Value = Spelled> {
    let named = select(vec![("cycles", 0, 0), ("cs", 1, 3), ("LLC-stores", 3, 0x102), ("sched:sched_wakeup", 2, 301)]);
    let source = prop_oneof![
        named.prop_map(|(name, type_, config)| (name.to_owned(), type_, config)),
        any::<u64>().prop_map(|config| (format!("r{config:x}"), 4, config)),
    ];
    let letters = subsequence(vec!['u', 'k', 'I', 'p'], 0..=4).prop_shuffle();
    (source, prop_oneof![Just(0), 1..=i64::MAX as u64], letters).prop_map(|((name, type_, config), period, letters)| {
        let terms = if period == 0 { String::new() } else { format!("/period={period:#x}/") };
        let colon = if letters.is_empty() { "" } else { ":" };
        let text = format!("{name}{terms}{colon}{}", String::from_iter(&letters));
        Spelled { text, type_, config, period, letters }
    })
}

#[testkit::test(Native)]
fn a_list_means_what_was_spelled() {
    let catalog = catalog();
    check(300, prop::collection::vec(prop::collection::vec(any_event(), 1..4), 1..4), |groups| {
        let spell = |group: &Vec<Spelled>| {
            let members: Vec<_> = group.iter().map(|event| event.text.as_str()).collect();
            if let [lone] = members[..] { lone.into() } else { format!("{{{}}}", members.join(",")) }
        };
        let parsed = catalog.parse_list(&groups.iter().map(spell).collect::<Vec<_>>().join(", ")).unwrap();
        assert!(parsed.iter().map(|group| group.events().len()).eq(groups.iter().map(Vec::len)));
        for (event, spelled) in parsed.iter().flat_map(|group| group.events()).zip(groups.iter().flatten()) {
            let attr = event.encodings()[0].attr();
            let has = |letter| spelled.letters.contains(&letter);
            assert_eq!(event.name(), spelled.text);
            assert_eq!((attr.type_, attr.config, attr.sample_period), (spelled.type_, spelled.config, spelled.period));
            assert_eq!(attr.exclude_kernel(), has('u') && !has('k'));
            assert_eq!(attr.exclude_user(), has('k') && !has('u'));
            assert_eq!((attr.exclude_idle(), attr.precise_ip()), (has('I'), has('p').into()));
        }
    });
}

#[testkit::test(Native)]
fn any_text_gives_events_or_a_mark_under_its_fault() {
    let catalog = catalog();
    let pieces = "cycles cs r1 mem: uprobe: sched software * [ ] ! ? : :: / , { } = ' 0x 8 u p w é name period . +";
    let pieces = select(pieces.split(' ').collect::<Vec<_>>());
    let parsed = Cell::new(0);
    check(2000, prop::collection::vec(pieces, 1..8), |pieces| match catalog.parse_list(&pieces.concat()) {
        Ok(_) => parsed.set(parsed.get() + 1),
        Err(error) => assert!(error.to_string().ends_with('^'), "{error}"),
    });
    assert!((20..1000).contains(&parsed.get()), "{parsed:?} were events, so one kind of path was hardly tried");
}
