//! The pipeline's steps for the samples that are not delivered as they are: wake-ups, probes and the heap's messages.

use super::calls::Hit;
use super::delivery::{Content, Moment};
use super::heap::Message;
use super::pipeline::{Pipeline, Taken};
use crate::model::{Call, Derived, Detail, Marker, Sink, Stack, Value};
use crate::stages::Outcome;
use perfuse_records::CpuMode;
use std::io;

impl Pipeline {
    pub(super) fn wakeup(&mut self, taken: Taken, sink: &mut dyn Sink) -> io::Result<()> {
        let wakeup = self.waking.as_ref().and_then(|waking| waking.read(taken.record));
        let Some((wakeup, waits)) = wakeup.zip(self.waits.as_mut()) else { return Ok(()) };
        let ends_wait = waits.woken(wakeup.tid, taken.moment.time);
        // Nothing is known of a process that is no target.
        if !ends_wait || wakeup.is_by_interrupt || !waits.follows(taken.moment.task.tid) {
            return Ok(());
        }
        self.unwind(taken, sink);
        self.stack.frames.retain(|frame| frame.mode() != Some(CpuMode::Kernel));
        if self.stack.frames.is_empty() {
            self.stack = Stack::marker(Marker::NoStack);
        }
        let value = Value { event: taken.event, amount: 1 };
        let content = Content { value, stack: &self.stack, detail: Detail::Wakeup { tid: wakeup.tid } };
        self.delivery.derived(taken.moment, content, sink)
    }

    pub(super) fn call_begins(&mut self, taken: Taken, sink: &mut dyn Sink) -> io::Result<()> {
        let Moment { task, time, .. } = taken.moment;
        if let Some((calls, hit)) = self.calls.as_mut().zip(Hit::of(taken.record, task, time)) {
            calls.enter(hit, &self.delivery.stages.context);
        }
        self.deliver_calls(taken.moment, None, sink)
    }

    pub(super) fn call_ends(&mut self, taken: Taken, has_stack: bool, sink: &mut dyn Sink) -> io::Result<()> {
        let Moment { task, time, .. } = taken.moment;
        let Some((calls, hit)) = self.calls.as_mut().zip(Hit::of(taken.record, task, time)) else { return Ok(()) };
        calls.leave(hit);
        let outcome = (has_stack && !calls.ended.is_empty()).then(|| self.unwind(taken, sink).outcome);
        self.deliver_calls(taken.moment, outcome, sink)
    }

    /// Ends without a duration the calls of one process, or of all.
    pub(super) fn abandon_calls(&mut self, pid: Option<u32>, time: u64, sink: &mut dyn Sink) -> io::Result<()> {
        let Some(calls) = &mut self.calls else { return Ok(()) };
        calls.abandon_all(pid);
        let Some(task) = calls.ended.first().map(|call| call.task()) else { return Ok(()) };
        self.deliver_calls(Moment { task, cpu: 0, time }, None, sink)
    }

    /// Delivers the calls that have just ended. With an `outcome`, [`Self::stack`] is that of their end.
    fn deliver_calls(&mut self, end: Moment, outcome: Option<Outcome>, sink: &mut dyn Sink) -> io::Result<()> {
        let Some(calls) = self.calls.as_mut().filter(|calls| !calls.ended.is_empty()) else { return Ok(()) };
        let Some(event) = self.delivery.stages.context.event_of(Derived::Calls) else { return Ok(()) };
        let mut stack = Stack::default();
        for call in calls.ended.drain(..) {
            let has_returned = call.how != Call::Unfinished;
            call.stack(outcome.filter(|_| has_returned).map(|_| &self.stack), &mut stack);
            if has_returned {
                calls.without_stack += u64::from(outcome.is_none());
                self.delivery.stages.count(event, &stack, outcome.unwrap_or_default());
            }
            let moment = if has_returned { end } else { Moment { task: call.task(), ..end } };
            let value = Value { event, amount: call.duration(end.time) };
            self.delivery.derived(moment, Content { value, stack: &stack, detail: Detail::Call(call.how) }, sink)?;
        }
        Ok(())
    }

    pub(super) fn heap_message(&mut self, taken: Taken, sink: &mut dyn Sink) -> io::Result<()> {
        let pid = taken.moment.task.pid;
        let Some((allocations, message)) = self.allocations.as_mut().zip(Message::of(taken.record)) else {
            return Ok(());
        };
        allocations.take(pid, message);
        let (amount, detail) = match message {
            Message::Started | Message::Bypassed => return Ok(()),
            Message::Freed { block, bytes } => {
                self.stack = Stack::marker(Marker::NoStack);
                (bytes, Detail::Free { block })
            }
            Message::Allocated { allocation, bytes } => {
                let outcome = self.unwind(taken, sink).outcome;
                let stages = &mut self.delivery.stages;
                self.allocations.iter().for_each(|it| it.remove_own_frames(pid, &mut self.stack, &stages.context));
                stages.count(taken.event, &self.stack, outcome);
                (bytes, Detail::Allocation(allocation))
            }
        };
        let content = Content { value: Value { event: taken.event, amount }, stack: &self.stack, detail };
        self.delivery.derived(taken.moment, content, sink)
    }

    /// Ends the calls that are still open, and raises the doubts about calls and the heap.
    pub(super) fn finish_explaining(&mut self, time: u64, sink: &mut dyn Sink) -> io::Result<()> {
        self.abandon_calls(None, time, sink)?;
        let mut doubts = self.allocations.take().map(|allocations| allocations.doubts()).unwrap_or_default();
        doubts.extend(self.calls.take().iter().flat_map(|calls| calls.doubts()));
        doubts.into_iter().for_each(|doubt| self.delivery.raise(doubt, sink));
        Ok(())
    }
}
