//! Finding the source of a class. The JVM knows only its package and the name of its file.

use super::Launch;
use perfuse::system;
use perfuse_stacks::SourceFile;
use rustix::fs::{Mode, OFlags};
use std::fs::{self, File, Metadata};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

/// Where a project keeps its packages.
const SOURCE_ROOTS: [&str; 4] = ["", "src/main/java", "src/test/java", "src"];
/// How many folders above its classes a project is looked for: Gradle's are in `build/classes/java/main`.
const PROJECT_DEPTH: usize = 4;
const MAX_COMMAND_LINE: u64 = 256 << 10;
/// How much of the end of a jar is searched for its directory.
const MAX_DIRECTORY: u64 = 16 << 20;

/// Where a JVM with some command line and working folder takes its classes from.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct ClassPath {
    folder: PathBuf,
    /// Folders and jars, in order.
    entries: Vec<PathBuf>,
    /// The file of `java Main.java`, which the JVM compiles itself.
    program: Option<PathBuf>,
}

impl ClassPath {
    pub(super) fn of(pid: u32) -> Option<Self> {
        let folder = fs::read_link(format!("/proc/{pid}/cwd")).ok()?;
        Some(Self::parse(folder, &system::command_line(pid, MAX_COMMAND_LINE).unwrap_or_default()))
    }

    fn parse(folder: PathBuf, words: &[String]) -> Self {
        let mut list = ".";
        let mut program = None;
        let mut words = words.iter().skip(1).map(String::as_str);
        while let Some(word) = words.next() {
            match word {
                "-cp" | "-classpath" | "--class-path" => list = words.next().unwrap_or(list),
                "-jar" => {
                    list = words.next().unwrap_or(list);
                    break;
                }
                "--add-opens" | "--add-exports" | "--add-modules" | "--module-path" | "-p" | "--source" => {
                    words.next();
                }
                _ if word.starts_with(['-', '@']) => list = word.strip_prefix("--class-path=").unwrap_or(list),
                _ => {
                    program = word.ends_with(".java").then(|| folder.join(word));
                    break;
                }
            }
        }
        Self { entries: list.split(':').map(|entry| folder.join(entry)).collect(), program, folder }
    }

    /// The file for a name such as `demo/Main.java`, which must be older than the class that the process ran.
    pub(super) fn source(&self, name: &Path, launch: &Launch) -> Option<SourceFile> {
        let class = name.with_extension("class");
        if let Some(program) = self.program.as_ref().filter(|program| program.file_name() == name.file_name()) {
            return launch.read_directly(program);
        }
        let candidates = |entry: &Path| {
            let projects = entry.ancestors().take(PROJECT_DEPTH + 1).chain([&*self.folder]);
            let in_roots = projects.flat_map(|project| SOURCE_ROOTS.map(|root| project.join(root).join(name)));
            in_roots.chain(name.file_name().map(|file| self.folder.join(file))).find(|path| path.is_file())
        };
        // Most classes are of libraries, and are not worth the reading of jars.
        self.entries.iter().find_map(|entry| candidates(entry))?;
        let (entry, product) = self.entries.iter().find_map(|entry| Some((entry, holder(entry, &class)?)))?;
        let path = candidates(entry).filter(|_| launch.follows(&product))?;
        Some(SourceFile::built_into(path, &product, launch.user))
    }
}

/// The class file in a folder, or the jar if it has the class.
fn holder(entry: &Path, class: &Path) -> Option<Metadata> {
    if !entry.is_file() {
        return entry.join(class).metadata().ok();
    }
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let jar = File::from(rustix::fs::open(entry, flags, Mode::empty()).ok()?);
    let metadata = jar.metadata().ok()?;
    let length = metadata.len().min(MAX_DIRECTORY);
    let mut end = vec![0; length as usize];
    jar.read_exact_at(&mut end, metadata.len() - length).ok()?;
    memchr::memmem::find(&end, class.as_os_str().as_encoded_bytes()).map(|_| metadata)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_programs_own_arguments_are_not_the_jvms() {
        for (line, entries, program) in [
            ("java Main -cp no", &["/app/."][..], None),
            ("java -Xmx1g --add-opens a/b=c -cp out:/x.jar Main Other.java", &["/app/out", "/x.jar"], None),
            ("java --class-path=no -jar app.jar -cp no", &["/app/app.jar"], None),
            ("java src/Main.java", &["/app/."], Some("/app/src/Main.java")),
        ] {
            let words: Vec<_> = line.split(' ').map(String::from).collect();
            let found = ClassPath::parse("/app".into(), &words);
            assert_eq!(found.entries, entries.iter().map(PathBuf::from).collect::<Vec<_>>(), "{line}");
            assert_eq!(found.program, program.map(PathBuf::from), "{line}");
        }
    }
}
