//! TypeScript's compiler, checking its own library of types.

use super::*;
use crate::common::json;
use std::collections::HashMap;

const TSC: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../dev/lint/node_modules/typescript/lib/tsc.js");

#[testkit::test(Tool("node"), File(TSC), Arch(X86_64), Native, TimeShares)]
fn tsc_has_whole_stacks_and_the_profile_that_node_gives_it() {
    fs::write("empty.ts", "").unwrap();
    std::os::unix::fs::symlink(TSC, "tsc.js").unwrap();
    let stacks = record("node", "--cpu-prof --cpu-prof-name=theirs.json tsc.js --noEmit --lib esnext,dom empty.ts");
    let is_compiling = |frames: &[String]| has(frames, "performCompilation");
    let whole = stacks.count(|frames| is_compiling(frames) && has(frames, "__libc_start_main"));
    let damaged = stacks.count(|frames| !is_whole(frames) || has(frames, "(unknown)"));
    assert!(whole > 500 && damaged < whole / 5, "{whole} stacks are whole, and {damaged} are not");

    // Node.js counts the collector apart, gives other native code to its caller, and does not count its own profiler.
    let aside = ["v8::internal::Heap::CollectGarbage", "__restore_rt", "exit"];
    let is_aside = |frame: &String| aside.contains(&frame.split(" (").next().unwrap());
    let profile = json(&fs::read_to_string("theirs.json").unwrap());
    let nodes = profile["nodes"].as_array().unwrap().iter().filter(|node| node["callFrame"]["url"] != "");
    let names: HashMap<_, _> =
        nodes.map(|node| (node["id"].as_u64().unwrap(), node["callFrame"]["functionName"].as_str().unwrap())).collect();
    let theirs = profile["samples"].as_array().unwrap().iter().filter_map(|id| names.get(&id.as_u64().unwrap()));
    let theirs = theirs.filter(|name| !name.is_empty()).map(|name| (name.to_string(), 1));

    let table = report("--sort dso,symbol --limit 0");
    let rows = table["rows"].as_array().unwrap().iter().filter(|row| row["dso"] == "[javascript]");
    let functions: Vec<_> = rows.map(|row| row["symbol"].as_str().unwrap()).collect();
    let ours = folded("--runtime-frames").into_iter().filter(|(frames, _)| !frames.iter().any(is_aside));
    let ours = ours.filter_map(|(frames, count)| {
        let leaf = frames.iter().rfind(|frame| functions.contains(&frame.as_str()))?;
        (!leaf.starts_with('(')).then(|| (leaf.split(" (").next().unwrap().to_string(), count))
    });
    assert_same_top(ours, theirs);
}
