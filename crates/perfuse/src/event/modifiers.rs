//! The letters after an event or a group.

use super::Event;
use perfuse_sys::perf_event_attr;

/// Every letter that `perf` has, so that those which are refused here get a reason.
const LETTERS: &str = "ukhIGHpPDeWSbRX";

#[derive(Clone, Default)]
pub(super) struct Modifiers(String);

impl Modifiers {
    /// Whether `word` could be modifiers rather than the second half of a tracepoint's name.
    pub(super) fn resemble(word: &str) -> bool {
        word.chars().all(|letter| LETTERS.contains(letter))
    }

    /// On failure, gives the offset of the letter at fault and the reason.
    pub(super) fn parse(word: &str) -> Result<Self, (usize, String)> {
        for (at, letter) in word.char_indices() {
            let before = word[..at].matches(letter).count();
            let fault = match letter {
                'b' => "the modifier b is not supported, as counting needs no BPF here; leave it out".into(),
                'R' => "the modifier R (retirement latency) is not supported; leave it out".into(),
                'X' => "the modifier X is not needed, as groups are never rearranged here; leave it out".into(),
                'p' if before >= 3 => "the highest precision is ppp".into(),
                'p' => continue,
                _ if !LETTERS.contains(letter) => {
                    format!("{letter:?} is no modifier; the modifiers are u k h I G H p P D e W S")
                }
                _ if before > 0 => format!("the modifier {letter} is given twice"),
                _ => continue,
            };
            return Err((at, fault));
        }
        Ok(Self(word.into()))
    }

    pub(super) fn has(&self, letter: char) -> bool {
        self.0.contains(letter)
    }

    /// A member's own letters together with its group's. Only the leader may be pinned or exclusive.
    pub(super) fn in_group(&self, group: &Self, leads: bool) -> Self {
        Self(self.0.chars().chain(group.0.chars().filter(|letter| leads || !"De".contains(*letter))).collect())
    }

    pub(super) fn apply(&self, mut event: Event) -> Event {
        let (user, kernel, hypervisor) = (self.has('u'), self.has('k'), self.has('h'));
        if user || kernel || hypervisor {
            event = event.with_modes(user, kernel, hypervisor);
        }
        event.explicit_guest_modes |= self.has('G') || self.has('H');
        for encoding in &mut event.encodings {
            let attr = &mut encoding.attr;
            let level = if self.has('P') { encoding.max_precise } else { self.0.matches('p').count().min(3) as u8 };
            if level > 0 {
                set_precision(attr, level);
            }
            if self.has('G') || self.has('H') {
                attr.set_exclude_guest(!self.has('G'));
                attr.set_exclude_host(!self.has('H'));
            }
            attr.set_exclude_idle(self.has('I'));
            attr.set_pinned(self.has('D'));
            attr.set_exclusive(self.has('e'));
        }
        event
    }
}

/// Precise sampling writes to the host's memory, so it must be off while a guest runs.
pub(super) fn set_precision(attr: &mut perf_event_attr, level: u8) {
    attr.set_precise_ip(level);
    if level > 0 && !attr.exclude_host() {
        attr.set_exclude_guest(true);
    }
}
