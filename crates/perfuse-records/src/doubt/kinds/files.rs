//! Doubts about a recording as a file.

kinds! {
    /// A sentence from a recording that has no kind: of format version 1, or of a later release. It is the detail.
    RECORDED_NOTE = "recorded_note", Missing, [], |doubt| doubt.detail.clone();
    /// This many records could not be decoded.
    DAMAGED_RECORDS = "damaged_records", Skewed, [], |doubt| format!("skipped {}", doubt.counted("damaged record"));
}
