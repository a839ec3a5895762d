//! The frame at which a wait or an allocation is shown: the innermost outside the kernel, the C library and the language's
//! runtime and standard library. Other libraries count as the program, since they are what a reader knows it by.

use super::{CodeKind, names, paths};
use crate::code::{Code, UNKNOWN};
use crate::function::Function;
use crate::model::{Activity, Entry, Profile};

/// How the names of the C library's files start, and those of the other languages' standard libraries.
const STANDARD_BINARIES: &str = "libc.so libc- libpthread libm.so librt ld-musl libstdc++ libc++ libgcc_s libstd- \
    libjava.so libnio.so libnet.so libzip.so libjimage.so libuv.so";

/// The C library's functions that wait or allocate, in a program that is linked statically.
const C_FUNCTIONS: &str = "accept accept4 aligned_alloc calloc clock_nanosleep connect epoll_pwait epoll_wait fgets \
    fread fsync fwrite malloc nanosleep open pause poll ppoll pread pread64 pselect pwrite pwrite64 read readv realloc \
    recv recvfrom recvmsg sched_yield select send sendmsg sendto sleep syscall usleep wait4 waitpid write writev";

/// A frame of a stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct StackFrame {
    /// The part of the stack that ends at the frame's location.
    pub(crate) stack: u32,
    /// In [`Code::frames`].
    pub(crate) frame: u32,
}

/// For each stack, its innermost frame of the program's.
#[derive(Debug)]
pub(crate) struct ProgramFrames<'a> {
    profile: &'a Profile,
    /// Empty if the profile has no waits and no allocations.
    of_stack: Vec<Option<StackFrame>>,
    is_program: Vec<bool>,
}

impl<'a> ProgramFrames<'a> {
    pub(crate) fn new(profile: &'a Profile) -> Self {
        let mut frames = Self { profile, of_stack: Vec::new(), is_program: Vec::new() };
        if profile.contexts.iter().all(|context| context.activity == Activity::Running) {
            return frames;
        }
        frames.is_program = program_functions(&profile.code, profile.kinds());
        for (stack, node) in (0..).zip(profile.nodes.iter()) {
            let here = frames.at(node.location).map(|frame| StackFrame { stack, frame });
            frames.of_stack.push(here.or(frames.of_stack.get(node.parent as usize).copied().flatten()));
        }
        frames
    }

    /// The innermost frame of the program's at a location.
    pub(crate) fn at(&self, location: u32) -> Option<u32> {
        let code = &self.profile.code;
        let is_program =
            |&frame: &u32| self.is_program.get(code.frames[frame as usize].function as usize) == Some(&true);
        code.locations[location as usize].frames.clone().find(is_program)
    }

    pub(crate) fn has_any(&self, entry: &Entry) -> bool {
        self.of_stack.get(entry.stack as usize).is_some_and(Option::is_some)
    }

    /// The frame that has the self cost of a wait or an allocation. Where the program has none in its stack, that is the
    /// innermost outside the kernel.
    #[inline]
    pub(crate) fn of(&self, entry: &Entry) -> Option<StackFrame> {
        let Self { profile, of_stack, .. } = self;
        if of_stack.is_empty() || profile.context(entry).activity == Activity::Running {
            return None;
        }
        of_stack[entry.stack as usize].or_else(|| {
            let mut stacks = std::iter::successors(Some(entry.stack), |&stack| {
                crate::intern::known(profile.nodes[stack as usize].parent)
            });
            let location_of = |stack: u32| profile.nodes[stack as usize].location;
            let stack = stacks.find(|&stack| !profile.code.module_at(location_of(stack)).binary.kernel)?;
            Some(StackFrame { stack, frame: profile.code.locations[location_of(stack) as usize].frames.end - 1 })
        })
    }

    /// The function that has an entry's self cost.
    #[inline]
    pub(crate) fn function(&self, entry: &Entry) -> u32 {
        let code = &self.profile.code;
        let sampled = || code.function_at(self.profile.leaf(entry));
        self.of(entry).map_or_else(sampled, |shown| code.frames[shown.frame as usize].function)
    }

    /// How many frames of an entry's stack are further in than [that one](Self::of).
    pub(crate) fn depth(&self, entry: &Entry) -> Option<u32> {
        let shown = self.of(entry)?;
        let Profile { nodes, code, .. } = self.profile;
        let frames_at = |stack: u32| code.locations[nodes[stack as usize].location as usize].frames.clone();
        let stacks = std::iter::successors(Some(entry.stack), |&stack| Some(nodes[stack as usize].parent));
        let passed: usize = stacks.take_while(|&stack| stack != shown.stack).map(|stack| frames_at(stack).len()).sum();
        Some(passed as u32 + shown.frame - frames_at(shown.stack).start)
    }
}

fn program_functions(code: &Code, kinds: &[CodeKind]) -> Vec<bool> {
    let has_c_library = code.modules.iter().any(|module| is_standard_binary(&module.binary.name));
    let mut files: Vec<_> = code.functions.iter().map(|function| function.file.as_deref()).collect();
    for frame in &code.frames {
        let file = &mut files[frame.function as usize];
        *file = file.filter(|file| file.contains('/')).or(code.strings.get(frame.file)).or(*file);
    }
    let is_program = |((function, &kind), file): ((&Function, &CodeKind), Option<&str>)| match kind {
        CodeKind::Kernel | CodeKind::Runtime => false,
        _ if !has_c_library && function.start.is_some() && is_of_c_library(&function.name) => false,
        CodeKind::Own => true,
        CodeKind::Library => !is_standard(function, file),
    };
    code.functions.iter().zip(kinds).zip(files).map(is_program).collect()
}

fn is_standard_binary(name: &str) -> bool {
    STANDARD_BINARIES.split(' ').any(|start| name.starts_with(start))
}

fn is_of_c_library(name: &str) -> bool {
    name.starts_with("pthread_") || name.starts_with("sem_") || C_FUNCTIONS.split(' ').any(|known| known == name)
}

fn is_standard(function: &Function, file: Option<&str>) -> bool {
    let name = &*function.name;
    match &*function.binary.name {
        UNKNOWN => true,
        "[java]" => names::kind_of_java(name) == CodeKind::Library,
        binary => {
            is_standard_binary(binary)
                || paths::is_of_standard_library(&function.binary.path)
                || file.is_some_and(|file| paths::is_of_standard_library(file) || names::go_root(name, file).is_some())
                || names::is_of_implementation(name)
        }
    }
}
