//! Each format, read back by its consumer.

use super::made::{self, HOSTILE};
use super::{as_folded, firefox_stacks, pprof, rows, stdout, tool};
use crate::common::{json, report};
use serde_json::Value;
use std::collections::BTreeMap;
use std::fs;

const FOLDED: &str = "\
app;main;parse 10
app;main;parse;nest;parse;read 20
app;main;parse;read 40
app;main;write 5
worker;[truncated];nest;write 5
worker;start;read 20
";

#[testkit::test]
fn folded_stacks_and_csv_are_exact() {
    made::example();
    assert_eq!(stdout("report --format folded"), FOLDED);
    stdout("report -s comm -o out.csv");
    let expected = "event,comm,samples,period,total_samples,total_period\n\
                    cpu-clock,app,75,75000000,75,75000000\ncpu-clock,worker,25,25000000,25,25000000\n";
    assert_eq!(fs::read_to_string("out.csv").unwrap(), expected);
}

#[testkit::test(Tool("python3"))]
fn names_stay_text_in_every_format() {
    made::hostile();
    for args in ["", "-g", "-g callers", "--format csv", "--format folded", "--format svg"] {
        let text = stdout(&format!("report {args}"));
        assert!(!text.contains(|c: char| c.is_control() && c != '\n'), "{args}: {text:?}");
    }
    let report = report("");
    assert!(HOSTILE.iter().all(|name| rows(&report).iter().any(|row| row["symbol"] == *name)), "{report}");
    let folded = stdout("report --format folded");
    assert_eq!((folded.lines().count(), folded.split(';').count()), (1, 1 + HOSTILE.len()), "{folded}");

    stdout("report -s symbol -o out.csv");
    stdout("report --title <i> -o out.svg");
    let script = "import csv, json, xml.dom.minidom as dom
svg = dom.parse('out.svg')
print(json.dumps([[row['symbol'] for row in csv.DictReader(open('out.csv', encoding='utf-8'))],
    [title.firstChild.data for title in svg.getElementsByTagName('title')], len(svg.getElementsByTagName('script'))]))";
    let [cells, titles, scripts]: [Value; 3] = serde_json::from_str(&tool("python3", &["-c", script])).unwrap();
    let cells = cells.as_array().unwrap();
    assert!(cells.contains(&format!("'{}", HOSTILE[1]).into()) && cells.contains(&HOSTILE[3].into()), "{cells:?}");
    assert_eq!((&titles[0], &titles[3]), (&"<i>".into(), &format!("{} (3.00 ms, 100.00%)", HOSTILE[0]).into()));
    assert_eq!(scripts, 1);
}

#[testkit::test(Tool("chromium"))]
fn the_flame_graph_zooms_and_searches_in_a_browser() {
    made::example();
    let user = r#"<script><![CDATA[
        const all = name => [...document.querySelectorAll("g g")].filter(g => g.textContent.startsWith(name + " ("));
        const share = name => Math.round(100 * all(name)[0].children[1].getBBox().width / whole);
        const whole = all("all")[0].children[1].getBBox().width, box = document.getElementById("search");
        const seen = [share("parse")];
        all("parse")[0].children[1].dispatchEvent(new MouseEvent("click", { bubbles: true }));
        seen.push(share("parse"), share("nest"), all("worker")[0].style.display);
        box.value = "PARS";
        box.dispatchEvent(new Event("input"));
        seen.push(document.querySelectorAll(".found").length, document.getElementById("status").textContent);
        dispatchEvent(new KeyboardEvent("keydown", { key: "Escape" }));
        seen.push(share("parse"), document.querySelectorAll(".found").length);
        document.documentElement.setAttribute("data-seen", seen.join("|"));
    ]]></script></svg>"#;
    fs::write("graph.svg", stdout("report --format svg").replace("</svg>", user)).unwrap();
    let flags =
        "--headless --no-sandbox --disable-gpu --disable-background-networking --user-data-dir=browser --dump-dom";
    let page = tool("chromium", &flags.split(' ').chain(["graph.svg"]).collect::<Vec<_>>());
    assert!(page.contains(r#"data-seen="70|100|29|none|2|Matched: 70.00%|70|0""#), "{page}");
}

#[testkit::test(Tool("go"))]
fn pprof_reads_the_same_stacks() {
    made::example();
    stdout("report -o out.pprof");
    let mut stacks = BTreeMap::new();
    for trace in pprof(&["-traces", "-sample_index=samples"]).split("-----------+").skip(1) {
        let (labels, lines): (Vec<_>, Vec<_>) = trace.lines().skip(1).partition(|line| line.contains(':'));
        let comm = labels.iter().find_map(|label| Some(label.split_once("comm:")?.1.trim()));
        let words: Vec<_> = lines.iter().flat_map(|line| line.split_whitespace()).collect();
        if let (Some(comm), [count, frames @ ..]) = (&comm, &words[..]) {
            let stack = [comm].into_iter().chain(frames.iter().rev()).map(|name| name.to_string()).collect();
            *stacks.entry(stack).or_default() += count.parse::<u64>().unwrap();
        }
    }
    assert_eq!(as_folded(stacks), FOLDED);
    let top = pprof(&["-top", "-tagfocus=comm=worker"]);
    assert!(top.contains("Type: cpu") && top.contains("25ms, 25.00% of 100ms total"), "{top}");
    assert!(top.contains("stacks are truncated"), "{top}");
}

#[testkit::test]
fn the_firefox_profile_has_every_sample_in_its_place() {
    made::example();
    let profile = json(&stdout("report --format firefox"));
    assert_eq!(firefox_stacks(&profile), FOLDED);
    let end =
        |thread: &Value| thread["samples"]["timeDeltas"].as_array().unwrap().iter().filter_map(Value::as_f64).sum();
    assert_eq!(profile["threads"].as_array().unwrap().iter().map(end).collect::<Vec<f64>>(), [74.0, 99.0]);
    assert_eq!(profile["meta"]["interval"], 1.0);
}
