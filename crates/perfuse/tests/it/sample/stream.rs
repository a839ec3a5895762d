//! The tokio stream.

use super::*;
use futures_core::Stream;
use perfuse::{child::HeldChild, sample::RecordStream};
use std::{future::poll_fn, pin::Pin, process::Stdio};

async fn next(stream: &mut RecordStream) -> Option<OwnedRecord> {
    poll_fn(|context| Pin::new(&mut *stream).poll_next(context)).await.map(Result::unwrap)
}

fn block_on(work: impl Future<Output = ()>) {
    tokio::runtime::Builder::new_current_thread().enable_io().enable_time().build().unwrap().block_on(work);
}

#[testkit::test]
fn the_stream_gives_all_records_of_a_child_and_ends() {
    block_on(async {
        let mut command = testkit::command("sample_threads");
        command.stdin(Stdio::null()).stdout(Stdio::null());
        let child = HeldChild::spawn(command).unwrap();
        let mut stream = faults().target(&child).wake_after_samples(50).open().unwrap().into_stream(LONG).unwrap();
        let (mut child, mut received) = (child.release().unwrap(), 0);
        while next(&mut stream).await.is_some() {
            received += 1;
        }
        assert!(child.wait().unwrap().success() && received > 400);
        assert_eq!(stream.sampler().control().tallies().unwrap()[0].count(), Some(received));
    });
}

#[testkit::test]
fn a_few_records_come_after_the_latency() {
    block_on(async {
        let mut stream = faults().open().unwrap().into_stream(Duration::from_millis(5)).unwrap();
        for _ in 0..3 {
            let pages = Pages::touched(1);
            while !pages.holds(next(&mut stream).await.unwrap().raw().as_sample().unwrap().unwrap().address()) {}
        }
    });
}
