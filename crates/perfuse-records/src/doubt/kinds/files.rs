//! Doubts about a recording as a file, and about the run that made it.

use super::advice;

kinds! {
    /// A sentence from a recording that has no kind: of format version 1, or of a later release. It is the detail.
    RECORDED_NOTE = "recorded_note", Missing, [], |doubt| doubt.detail.clone();
    /// The program did not end by itself. The detail says how it did.
    PROGRAM_ENDED = "program_ended", Minor, [], |doubt| format!("the program was {}", doubt.detail);
    /// Only regions were to be sampled, and there was none.
    NO_REGION = "no_region", Skewed, [advice("mark one with perfuse::measure::region, or sample the whole run")],
        |_| "the program marked no region".into();
    /// The program ended before sampling was to begin.
    ENDED_IN_DELAY = "ended_in_delay", Skewed, [advice("shorten the delay")],
        |_| "the run ended before the delay did, so nothing was measured".into();
    /// The processes and threads in the detail were named, and were gone when the measurement began.
    TARGETS_ENDED = "targets_ended", Missing, [],
        |doubt| format!("left out, having ended before the measurement began: {}", doubt.detail);
    /// The processes in the detail were found by a name or a parent, and are not this user's to measure.
    TARGETS_FORBIDDEN = "targets_forbidden", Skewed, [advice("run as root, or with CAP_PERFMON")],
        |doubt| format!("left out, as this user may not measure them: {}", doubt.detail);
    /// This many samples are of processes whose command lines the recording lacks.
    NO_COMMAND_LINE = "no_command_line", Skewed, [], |doubt| format!(
        "{} of the samples have no command line: only perfuse records one, of a process that still runs when its start \
         is read",
        doubt.percent()
    );
    /// This many records could not be decoded.
    DAMAGED_RECORDS = "damaged_records", Skewed, [], |doubt| format!("skipped {}", doubt.counted("damaged record"));
    /// The recorder never completed the file.
    UNFINISHED = "unfinished", Skewed, [], |_| {
        "the recording was not finished (the recorder was killed or is still running, or the disk was full): its last \
         records and its build ids are missing"
            .into()
    };
    /// Records are missing from some point on. The detail says from where.
    CUT_SHORT = "cut_short", Skewed, [], |doubt| format!("the recording is cut short or damaged: {}", doubt.detail);
    /// A part of the header, which the detail names, cannot be read.
    DAMAGED_HEADER = "damaged_header", Missing, [],
        |doubt| format!("{} is cut short or damaged, and was ignored", doubt.detail);
    /// The header lacks the ids by which records name their events.
    MISSING_IDS = "missing_ids", Skewed, [],
        |_| "the ids of some events are missing, so their samples may be left out".into();
    /// What perfuse adds to a recording has the format version in the detail, which only a later release reads.
    NEWER_FORMAT = "newer_format", Missing, [advice("read it with a newer perfuse")],
        |doubt| format!("the stored names and doubts have format version {}, and were ignored", doubt.detail);
    /// A recording in the form of a folder lacks some or all of its numbered files.
    MISSING_PARTS = "missing_parts", Skewed, [advice("open the whole folder that they were recorded to")],
        |_| "the recording's `data.N` files are missing in whole or in part, and with them their samples".into();
    /// This many records have one of the types in the detail, which this release does not know.
    UNKNOWN_RECORDS = "unknown_records", Missing, [],
        |doubt| format!("skipped {} of unknown type ({})", doubt.counted("record"), doubt.detail);
    /// This many samples carry an id that no event has.
    STRAY_SAMPLES = "stray_samples", Skewed, [],
        |doubt| format!("skipped {} of no event of the recording", doubt.counted("sample"));
    /// This many bytes of a hardware trace were not decoded.
    AUX_DATA = "aux_data", Missing, [advice("`perf report --itrace` can decode them")],
        |doubt| format!("skipped {} of AUX data (a hardware trace)", doubt.counted("byte"));
    /// This many records come later in the file than its round markers allow.
    OUT_OF_ORDER = "out_of_order", Missing, [], |doubt| {
        format!("{} came out of time order, later in the file than its round markers allow", doubt.counted("record"))
    };
}
