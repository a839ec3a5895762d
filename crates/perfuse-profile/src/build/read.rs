//! The profile of a file.

use super::Builder;
use crate::model::Profile;
use crate::options::Options;
use perfuse_data::{Error, Recording};
use perfuse_recorder::Replay;
use std::ops::RangeInclusive;
use std::path::Path;
use std::thread;
use std::time::{Duration, UNIX_EPOCH};

/// From this many samples on, a file is long enough for another thread, and for merging the addresses of a function.
const MANY_SAMPLES: u64 = 10_000;

impl Profile {
    /// Reads a `perf.data` file.
    pub fn open(path: impl AsRef<Path>, options: &Options) -> Result<Self, Error> {
        Self::read(&Recording::open(path)?, options, |_| {})
    }

    /// Reads a recording, and now and then tells `progress` which part of it is done, from 0 to 1.
    pub fn read(recording: &Recording, options: &Options, mut progress: impl FnMut(f64)) -> Result<Self, Error> {
        let mut profile = read(recording, options, &mut progress)?;
        let header = recording.header();
        if let Some((first, last)) = header.sample_times.clone().map(RangeInclusive::into_inner) {
            let wall_time = header.clock.and_then(|clock| clock.wall_time.checked_add(first)?.checked_sub(clock.time));
            profile.start = wall_time.and_then(|nanos| UNIX_EPOCH.checked_add(Duration::from_nanos(nanos)));
            profile.duration = last.checked_sub(first).map(Duration::from_nanos);
        }
        Ok(profile)
    }
}

fn read(recording: &Recording, options: &Options, progress: &mut dyn FnMut(f64)) -> Result<Profile, Error> {
    let mut replay = Replay::new(recording, &options.replay(recording.header()))?;
    let mut builder = Builder::new(options);
    builder.resolver.use_command_lines(recording.header(), options);
    builder.resolver.places.focus = options.focused_function();
    while builder.samples < MANY_SAMPLES {
        if !replay.step(&mut builder)? {
            return Ok(builder.finish(replay.context(), replay.doubts()));
        }
    }
    if thread::available_parallelism().is_ok_and(|cpus| cpus.get() > 1) {
        builder.adder.spawn();
    }
    if !options.needs_lines() {
        builder.merge_functions(replay.context());
    }
    let end = replay.run(&mut builder, progress)?;
    Ok(builder.finish(&end.context, end.doubts))
}
