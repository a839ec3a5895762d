//! From the record of a mapping to its module.

use super::space::JitHistory;
use super::{Mapping, Module, ModuleId, ModuleKind, Tracker};
use crate::find::{Identity, Sighting};
use crate::jit::{JitSource, Runtime};
use crate::kernel::KERNEL_PATH;
use perfuse_records::{CpuMode, FileId, Ksymbol, Mmap};
use std::sync::{Arc, OnceLock};

impl Tracker {
    pub(super) fn map(&mut self, mmap: &Mmap<'_>) {
        let identity = match mmap.file {
            FileId::BuildId(id) if id.iter().any(|&byte| byte != 0) => Identity::BuildId(id.to_vec()),
            FileId::Inode { major, minor, inode, generation } if inode != 0 => {
                Identity::Inode { device: u64::from(major) << 32 | u64::from(minor), inode, generation }
            }
            _ => Identity::Unknown,
        };
        let (pid, start, end) = (mmap.pid, mmap.address, mmap.address.saturating_add(mmap.length));
        let seen = Sighting { pid, start, end, offset: mmap.offset };
        match mmap.cpu_mode {
            CpuMode::GuestKernel | CpuMode::GuestUser => {}
            mode if mode == CpuMode::Kernel || pid == u32::MAX => self.map_kernel(mmap.path, identity, seen),
            _ if mmap.executable => self.map_user(without_deleted(mmap.path), identity, seen),
            _ => {}
        }
    }

    fn map_user(&mut self, path: &[u8], identity: Identity, seen: Sighting) {
        let Sighting { pid, start, end, .. } = seen;
        let (module, offset) = if is_anonymous(path) {
            (self.jit_module(pid), start)
        } else if path == b"[vdso]" {
            // Processes of the other word size have another vDSO under the same name.
            let identity = Identity::Inode { device: 0, inode: u64::from(start > u32::MAX.into()), generation: 0 };
            (self.module_for(ModuleKind::Vdso, path, identity, Sighting { offset: 0, ..seen }), 0)
        } else if path.starts_with(b"[") {
            (self.module_for(ModuleKind::Unknown, path, Identity::Unknown, seen), 0)
        } else if file_name(path).starts_with(b"jit-") && path.ends_with(b".dump") {
            return self.announce_jitdump(pid, path);
        } else {
            (self.module_for(ModuleKind::File, path, identity, seen), seen.offset)
        };
        let generation = self.next_generation();
        let process = self.process(pid);
        if process.space.insert(Mapping { start, end, offset, module }) {
            process.space.generation = generation;
        }
        if let (Some(jit), Some(runtime)) = (process.jit, Runtime::of(file_name(path))) {
            self.jit_source(jit).runtime = Some(runtime);
        }
    }

    fn map_kernel(&mut self, path: &[u8], identity: Identity, mut seen: Sighting) {
        // Old versions of perf name the image by its path.
        let is_image = path.starts_with(b"[kernel") || file_name(path).starts_with(b"vmlinux");
        let module = if is_image {
            if let Some(id) = identity.build_id() {
                self.expect_build_id(KERNEL_PATH, id);
            }
            if let Some(symbol) = path.strip_prefix(KERNEL_PATH).filter(|symbol| !symbol.is_empty() && seen.offset != 0)
            {
                self.kernel_anchor = Some((symbol.to_vec(), seen.offset));
            }
            if seen.end == 0 {
                seen.end = u64::MAX;
            }
            // perf lists every part of the kernel, and calls the rest unknown. Our recorder relies on kallsyms.
            if !self.search.is_live && self.search.carried.is_none() {
                self.kernel.elsewhere = ModuleId::UNKNOWN;
            }
            ModuleId::KERNEL
        } else {
            self.module_for(ModuleKind::Kernel, path, identity, seen)
        };
        self.kernel.insert(Mapping { start: seen.start, end: seen.end, offset: seen.start, module });
        self.kernel.generation = self.next_generation();
    }

    /// A BPF program or trampoline is a module of its own, of one function, as in perf.
    pub(super) fn map_kernel_symbol(&mut self, symbol: &Ksymbol<'_>) {
        let (start, end) = (symbol.address, symbol.address.saturating_add(symbol.length.into()));
        if !symbol.unregistered {
            let identity = Identity::Inode { device: 0, inode: start, generation: 0 };
            let module = self.module_for(
                ModuleKind::Kernel,
                symbol.name,
                identity,
                Sighting { start, end, ..Sighting::default() },
            );
            self.kernel.insert(Mapping { start, end, offset: start, module });
            self.kernel.generation = self.next_generation();
        }
    }

    pub(super) fn module_for(&mut self, kind: ModuleKind, path: &[u8], identity: Identity, seen: Sighting) -> ModuleId {
        let key = (path.to_vec(), identity);
        let id = self.by_identity.get(&key).copied().unwrap_or_else(|| {
            let id = ModuleId(self.modules.len() as u32);
            let expected = self.expected.get(path).filter(|_| key.1.build_id().is_none());
            self.modules.push(Module {
                id,
                kind,
                path: path.to_vec(),
                name: short_name(kind, path, seen.pid),
                identity: key.1.clone(),
                expected: expected.map(|id| Identity::BuildId(id.clone())),
                seen,
                is_this_kernel: kind == ModuleKind::Vdso && self.is_this_kernel(),
                search: Arc::clone(&self.search),
                jit: None,
                files: OnceLock::new(),
            });
            self.by_identity.insert(key, id);
            id
        });
        let module = &mut self.modules[id.index()];
        // The process that showed it first may have gone before we looked; this one is another chance.
        if self.search.is_live
            && kind == ModuleKind::File
            && (module.files.get().is_none() || module.binary().is_none())
        {
            module.files.take();
            module.seen = seen;
            module.binary();
        }
        id
    }

    fn jit_source(&mut self, id: ModuleId) -> &mut JitSource {
        let module = &mut self.modules[id.index()];
        module.jit.get_or_insert_with(|| Box::new(JitSource::new(module.seen.pid)))
    }

    fn jit_module(&mut self, pid: u32) -> ModuleId {
        if let Some(id) = self.process(pid).jit {
            return id;
        }
        let path = format!("/tmp/perf-{pid}.map");
        let id = self.module_for(
            ModuleKind::Jit,
            path.as_bytes(),
            Identity::Unknown,
            Sighting { pid, ..Sighting::default() },
        );
        self.process(pid).jit = Some(id);
        let mut mapped = self.space(pid).mappings.iter().map(|mapping| self.module(mapping.module));
        let (runtime, is_live) = (mapped.find_map(|module| Runtime::of(file_name(&module.path))), self.search.is_live);
        let source = self.jit_source(id);
        source.runtime = runtime.or(source.runtime);
        if is_live {
            source.attach();
        }
        self.follow_jit_history(pid, id);
        id
    }

    /// A runtime maps its jitdump for no other reason than to show a profiler where it is.
    fn announce_jitdump(&mut self, pid: u32, path: &[u8]) {
        let (id, search) = (self.jit_module(pid), Arc::clone(&self.search));
        self.jit_source(id).announce_dump(&search, path);
        self.follow_jit_history(pid, id);
    }

    /// A live runtime is still writing its history, so then the last function at an address is always taken.
    fn follow_jit_history(&mut self, pid: u32, id: ModuleId) {
        let module = self.module(id);
        let has_times = module.jit.as_ref().is_some_and(|jit| jit.has_dump()) || self.search.carried.is_some();
        let table = (has_times && !self.search.is_live).then(|| module.jit_table(false)).flatten();
        if let Some(table) = table.filter(|table| table.next_reuse(0) != u64::MAX) {
            let generation = self.next_generation();
            let space = &mut self.process(pid).space;
            (space.history, space.generation) = (Some(JitHistory { module: id, table, now: u64::MAX }), generation);
            self.next_reuse = 0;
        }
    }

    /// A child goes on with its parent's JIT code, and lists what it adds in a map of its own.
    pub(super) fn inherit_jit(&mut self, parent: u32, child: u32) {
        let Some(inherited) = self.processes.get(&parent).and_then(|process| process.jit) else { return };
        self.process(child).space.history = None;
        let (own, generation) = (self.jit_module(child), self.next_generation());
        self.jit_source(own).parent = Some(inherited);
        let space = &mut self.process(child).space;
        space.generation = generation;
        Arc::make_mut(&mut space.mappings).iter_mut().filter(|m| m.module == inherited).for_each(|m| m.module = own);
    }
}

pub(super) fn without_deleted(path: &[u8]) -> &[u8] {
    path.strip_suffix(b" (deleted)").unwrap_or(path)
}

fn file_name(path: &[u8]) -> &[u8] {
    path.rsplit(|&byte| byte == b'/').next().unwrap_or(path)
}

fn is_anonymous(path: &[u8]) -> bool {
    const PREFIXES: [&str; 11] = [
        "//anon",
        "/dev/zero",
        "/anon_hugepage",
        "/SYSV",
        "[heap]",
        "[stack",
        "[anon",
        "/tmp/perf-",
        "/memfd:doublemapper",
        "/memfd:jit",
        "/memfd:vmem",
    ];
    let is_file_in_tmp = path.starts_with(b"/tmp/perf-") && !path.ends_with(b".map");
    path.is_empty() || !is_file_in_tmp && PREFIXES.iter().any(|prefix| path.starts_with(prefix.as_bytes()))
}

fn short_name(kind: ModuleKind, path: &[u8], pid: u32) -> String {
    let name = String::from_utf8_lossy(file_name(path));
    match (kind, name.split_once(".ko")) {
        (ModuleKind::Jit, _) => format!("[JIT] tid {pid}"),
        (ModuleKind::Kernel, Some((stem, _))) => format!("[{}]", stem.replace('-', "_")),
        _ => name.into_owned(),
    }
}
