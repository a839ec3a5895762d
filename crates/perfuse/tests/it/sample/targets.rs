//! Whose samples come.

use super::*;
use perfuse::{Target, child::HeldChild, sample::SideBand, system};
use perfuse_records::Record;
use std::{
    collections::BTreeMap,
    io::{BufRead, BufReader, Write},
    process::Stdio,
    sync::{Barrier, Mutex},
    thread,
};

/// Has three threads wait for a line. Each then touches 100 pages; so does a fourth that is born afterwards. Prints the
/// address of each one's pages.
#[testkit::workload]
fn sample_threads(_: &[String]) {
    let (barrier, kept) = (Barrier::new(4), Mutex::new(Vec::new()));
    let mut all = [(); 4].map(|()| Pages::new(100)).into_iter();
    let touch = |mut pages: Pages| {
        pages.touch();
        println!("{}", pages.addresses[0]);
        kept.lock().unwrap().push(pages);
    };
    thread::scope(|scope| {
        for pages in all.by_ref().take(3) {
            scope.spawn(|| {
                barrier.wait();
                touch(pages);
            });
        }
        println!("ready");
        std::io::stdin().read_line(&mut String::new()).unwrap();
        barrier.wait();
        scope.spawn(|| touch(all.next().unwrap()));
    });
}

/// For each thread that touched pages at one of the printed addresses, how many samples it gave there.
fn per_thread(records: &[OwnedRecord], printed: impl BufRead) -> Vec<usize> {
    let starts: Vec<u64> = printed.lines().filter_map(|line| line.unwrap().parse().ok()).collect();
    let mut counts = BTreeMap::new();
    for sample in records.iter().filter_map(|record| record.raw().as_sample()?.ok()) {
        if starts.iter().any(|&start| (start..start + 100 * page_size() as u64).contains(&sample.address().unwrap())) {
            *counts.entry(sample.tid()).or_default() += 1;
        }
    }
    counts.into_values().collect()
}

#[testkit::test]
fn a_held_child_is_sampled_from_its_exec_to_its_last_fault() {
    let mut command = testkit::command("sample_threads");
    command.stdin(Stdio::null()).stdout(Stdio::piped());
    let child = HeldChild::spawn(command).unwrap();
    let builder = faults().side_band(SideBand::COMM).target(&child);
    let mut sampler = builder.time_ordered(Duration::from_secs(60)).open().unwrap();
    let mut child = child.release().unwrap();
    let records = read_to_end(&mut sampler);
    assert!(matches!(records[0].parse(), Ok(Record::Comm(comm)) if comm.exec && comm.name == b"sample_threads"));
    assert_eq!(per_thread(&records, BufReader::new(child.stdout.take().unwrap())), [100; 4]);
    assert!(sampler.wait(LONG).unwrap().is_none());
    assert!(child.wait().unwrap().success());
}

#[testkit::test]
fn a_running_process_is_sampled_with_old_and_new_threads() {
    let mut child = testkit::command("sample_threads").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut printed = BufReader::new(child.stdout.take().unwrap());
    printed.read_line(&mut String::new()).unwrap();
    let last = *system::threads(child.id()).unwrap().last().unwrap();
    let mut sampler = faults().target(&child).also(&child).also(Target::Thread(last)).open().unwrap();
    writeln!(child.stdin.take().unwrap()).unwrap();
    assert_eq!(per_thread(&read_to_end(&mut sampler), printed), [100; 4]);
    assert!(child.wait().unwrap().success());
}

#[testkit::test]
fn a_ring_outlives_the_thread_that_it_was_mapped_for() {
    let (ids, turns) = (Mutex::new([0; 2]), [Barrier::new(2), Barrier::new(2)]);
    let mut pages = Pages::new(10);
    let wait_for_turn = |which: usize| {
        ids.lock().unwrap()[which] = system::thread_id();
        turns[which].wait();
        turns[which].wait();
    };
    let records = thread::scope(|scope| {
        scope.spawn(|| wait_for_turn(0));
        scope.spawn(|| {
            wait_for_turn(1);
            pages.touch();
        });
        turns.iter().for_each(|turn| _ = turn.wait());
        let [first, second] = *ids.lock().unwrap();
        let mut sampler =
            faults().target(Target::Thread(first)).also(Target::Thread(second)).inherit(true).open().unwrap();
        turns[0].wait();
        testkit::wait_until("the first thread is gone", || !system::is_alive(first));
        let still_open = sampler.wait(Duration::ZERO).unwrap().is_some();
        turns[1].wait();
        assert!(still_open);
        read_to_end(&mut sampler)
    });
    let addresses = records.iter().filter_map(|record| record.raw().as_sample()?.ok()?.address());
    assert_eq!(addresses.filter(|&address| pages.holds(Some(address))).count(), 10);
}

#[testkit::test(TwoCpus)]
fn only_the_chosen_cpus_are_sampled() {
    let cpus = allowed_cpus();
    let mut sampler = faults().cpus(&[cpus[1], 9999]).skip_failed_cpus(true).open().unwrap();
    assert!(sampler.notes().iter().any(|note| note.starts_with("CPU 9999 is not sampled")));
    let pages = [0, 1].map(|which| {
        testkit::pin_to_cpu(cpus[which] as usize);
        Pages::touched(10)
    });
    let batch = sampler.drain().unwrap();
    assert_eq!(pages.map(|pages| pages.hits(&batch).len()), [0, 10]);
}

#[testkit::test]
fn a_thread_can_be_left_out_of_its_process() {
    let (turn, mut theirs) = (Barrier::new(2), Pages::new(10));
    let mut sampler = thread::scope(|scope| {
        scope.spawn(|| {
            turn.wait();
            theirs.touch();
        });
        let sampler = faults().target(Target::ThisProcess).except_thread(system::thread_id()).open();
        turn.wait();
        sampler.unwrap()
    });
    let own = Pages::touched(10);
    let batch = sampler.drain().unwrap();
    assert_eq!((own.hits(&batch).len(), theirs.hits(&batch).len()), (0, 10));
}

#[testkit::test(Native)]
fn threads_born_during_the_attachment_are_sampled_once() {
    let (gate, attached) = (std::sync::RwLock::new(()), std::sync::atomic::AtomicBool::new(false));
    let (mut sampler, all) = thread::scope(|scope| {
        let closed = gate.write().unwrap();
        let toucher = || (gate.read().is_ok(), Pages::touched(2)).1;
        let attached = &attached;
        let spawner = scope.spawn(move || {
            let mut touchers = Vec::new();
            while touchers.len() < 100 && !attached.load(std::sync::atomic::Ordering::Relaxed) {
                touchers.push(scope.spawn(toucher));
                thread::sleep(Duration::from_micros(100));
            }
            touchers
        });
        while system::threads(std::process::id()).unwrap().len() < 10 {
            thread::yield_now();
        }
        let sampler = faults().target(Target::ThisProcess).open();
        attached.store(true, std::sync::atomic::Ordering::Relaxed);
        let touchers = spawner.join().unwrap();
        drop(closed);
        (sampler.unwrap(), Vec::from_iter(touchers.into_iter().map(|toucher| toucher.join().unwrap())))
    });
    let told = sampler.notes().iter().any(|note| note.contains("may not be sampled"));
    let batch = sampler.drain().unwrap();
    assert!(all.iter().map(|pages| pages.hits(&batch).len()).all(|hits| hits == 2 || told && hits < 2));
}
