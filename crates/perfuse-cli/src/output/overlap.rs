//! Refuses to let one file play two parts in a command.

use super::streams::{duplicate, standard_stream};
use crate::failure::Failure;
use perfuse_data::destination::{Destination, FileId};
use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};

/// An output that is an ordinary file, or is to become one.
struct Written<'a> {
    path: &'a Path,
    /// The file that is there now.
    file: Option<FileId>,
    /// `None` for a standard stream that is redirected to a file, which is added to and not replaced.
    place: Option<Destination>,
}

impl<'a> Written<'a> {
    /// A path that cannot be resolved is left for whoever opens it to explain.
    fn new(path: &'a Path) -> Option<Self> {
        if let Some(stream) = standard_stream(path) {
            return Some(Self { path, file: Some(ordinary(stream.ok()?.metadata())?), place: None });
        }
        let place = Destination::resolve(path).ok().filter(|place| !place.is_stream())?;
        Some(Self { path, file: place.found().map(FileId::of), place: Some(place) })
    }

    fn collides_with(&self, other: &Self) -> bool {
        let same_file = self.file.is_some() && self.file == other.file;
        match (&self.place, &other.place) {
            (Some(one), Some(another)) => same_file || one.has_name_of(another),
            (None, None) => false,
            _ => same_file,
        }
    }
}

fn ordinary(metadata: io::Result<Metadata>) -> Option<FileId> {
    metadata.ok().filter(Metadata::is_file).map(|metadata| FileId::of(&metadata))
}

/// The files that reading `path` reads: several for the folder of `perf record --threads`.
fn files_of(path: &Path) -> Vec<FileId> {
    if path == Path::new("-") {
        return Vec::from_iter(ordinary(duplicate(io::stdin()).and_then(|stream| stream.metadata())));
    }
    let is_part = |part: &PathBuf| {
        let is_numbered = part.extension().is_none_or(|text| text.as_encoded_bytes().iter().all(u8::is_ascii_digit));
        part.file_stem().is_some_and(|stem| stem == "data") && is_numbered
    };
    let parts = fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path()).filter(is_part);
    parts.chain([path.into()]).filter_map(|part| ordinary(part.metadata())).collect()
}

/// Fails if two outputs, or an output and an input, are one file by any path, link or redirection. `-` is standard
/// output among the first and standard input among the second.
pub(crate) fn keep_apart(outputs: &[&Path], inputs: &[&Path]) -> Result<(), Failure> {
    let outputs: Vec<_> = outputs.iter().filter_map(|path| Written::new(path)).collect();
    for (index, output) in outputs.iter().enumerate() {
        let name = shown(output.path, "standard output");
        if let Some(earlier) = outputs[..index].iter().find(|earlier| earlier.collides_with(output)) {
            let earlier = shown(earlier.path, "standard output");
            return Err(Failure::usage(format!("{earlier} and {name} are one file; name different files")));
        }
        if let Some(input) = inputs.iter().find(|input| output.file.is_some_and(|file| files_of(input).contains(&file)))
        {
            let input = shown(input, "standard input");
            return Err(Failure::usage(format!(
                "writing {name} would destroy {input}, which is read; name another file"
            )));
        }
    }
    Ok(())
}

fn shown(path: &Path, stream: &str) -> String {
    if path == Path::new("-") { stream.into() } else { path.display().to_string() }
}
