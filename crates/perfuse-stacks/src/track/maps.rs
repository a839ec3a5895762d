//! From the record of a mapping to its module.

use super::module::{Module, ModuleId, ModuleKind, Usage, file_name};
use super::space::{JitHistory, Mapping};
use super::tracker::{KernelCode, Origin, Program, Tracker, without_deleted};
use crate::files::now;
use crate::find::{Identity, JitSource, Sighting};
use crate::jit::Runtime;
use crate::kernel::KERNEL_PATH;
use perfuse_records::{CpuMode, Ksymbol, Mmap};
use std::sync::Arc;

impl Tracker {
    /// `age` is how many nanoseconds ago a live process made the mapping.
    pub(super) fn map(&mut self, mmap: &Mmap<'_>, age: i64) {
        let end = mmap.address.saturating_add(mmap.length);
        let seen = Sighting { pid: mmap.pid, start: mmap.address, end, offset: mmap.offset };
        match mmap.cpu_mode {
            CpuMode::GuestKernel | CpuMode::GuestUser => {}
            mode if mode == CpuMode::Kernel || mmap.pid == u32::MAX => self.map_kernel(mmap, seen),
            _ if mmap.executable => self.map_user(mmap, seen, age),
            _ => {}
        }
    }

    fn origin(&mut self, mmap: &Mmap<'_>, identity: Identity) -> u32 {
        let origin = Origin { path: mmap.path.into(), identity, protection: mmap.protection, flags: mmap.flags };
        if let Some(&number) = self.origin_numbers.get(&origin) {
            return number;
        }
        let origin = Arc::new(origin);
        let number = self.origins.len() as u32;
        self.origins.push(Arc::clone(&origin));
        self.origin_numbers.insert(origin, number);
        number
    }

    pub(super) fn map_user(&mut self, mmap: &Mmap<'_>, seen: Sighting, age: i64) {
        if is_anonymous(without_deleted(mmap.path)) && self.keeps_file_code(mmap, seen, age) {
            return;
        }
        let Sighting { pid, start, end, .. } = seen;
        let path = without_deleted(mmap.path);
        let mut identity = Identity::of(mmap.file);
        let (module, offset) = if is_anonymous(path) {
            (self.jit_module(pid), start)
        } else if path == b"[vdso]" {
            // Processes of the other word size have another vDSO under the same name.
            let identity = Identity::Inode { device: 0, inode: u64::from(start > u32::MAX.into()), generation: 0 };
            (self.module_for(ModuleKind::Vdso, path, identity, Sighting { offset: 0, ..seen }), 0)
        } else if path.starts_with(b"[") {
            (self.module_for(ModuleKind::Unknown, path, Identity::Unknown, seen), 0)
        } else if file_name(path).starts_with(b"jit-") && path.ends_with(b".dump") {
            let origin = self.origin(mmap, identity);
            self.process(pid).jitdump = Some(Mapping { start, end, offset: 0, module: ModuleId::UNKNOWN, origin });
            return self.announce_jitdump(pid, path);
        } else {
            let module = self.file_module(path, identity, seen, age);
            identity = self.module(module).identity.clone();
            if self.process(pid).program == Program::Next {
                self.process(pid).program = Program::Known(module);
            }
            (module, seen.offset)
        };
        self.modules[module.index()].usage = Usage::Mapped;
        let origin = self.origin(mmap, identity);
        let generation = self.next_generation();
        let process = self.process(pid);
        if process.space.insert(Mapping { start, end, offset, module, origin }) {
            process.space.generation = generation;
        }
        if let (Some(jit), Some(runtime)) = (process.space.jit, Runtime::of(file_name(path))) {
            self.jit_source(jit).runtime = Some(runtime);
        }
    }

    /// While live, a file is opened at once, and becomes a new module if it has been overwritten. So does each
    /// library in an archive.
    fn file_module(&mut self, path: &[u8], mut identity: Identity, seen: Sighting, age: i64) -> ModuleId {
        let mut id = self.module_for(ModuleKind::File, path, identity.clone(), seen);
        while identity.next_member() != identity && self.module(id).is_other_member(seen) {
            identity = identity.next_member();
            id = self.module_for(ModuleKind::File, path, identity.clone(), seen);
        }
        if !self.search.is_live() {
            return id;
        }
        let mapped_at = now() - age;
        let module = &mut self.modules[id.index()];
        let is_new = module.mapped_at.is_none();
        module.mapped_at.get_or_insert(mapped_at);
        if module.open_mapped(seen) || is_new {
            return id;
        }
        let next_identity = module.identity.overwritten();
        let next = self.add_module(ModuleKind::File, path, next_identity, seen);
        self.by_identity.insert((path.to_vec(), identity), next);
        let module = &mut self.modules[next.index()];
        module.mapped_at = Some(mapped_at);
        module.open_mapped(seen);
        next
    }

    fn map_kernel(&mut self, mmap: &Mmap<'_>, mut seen: Sighting) {
        let path = mmap.path;
        let identity = Identity::of(mmap.file);
        let origin = self.origin(mmap, identity.clone());
        let recorded =
            Mapping { start: seen.start, end: seen.end, offset: seen.offset, module: ModuleId::KERNEL, origin };
        self.kernel_code.insert(seen.start, KernelCode::Mapped(recorded));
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
            if !self.search.is_live() && self.search.carried.is_none() {
                self.kernel.elsewhere = ModuleId::UNKNOWN;
            }
            ModuleId::KERNEL
        } else {
            self.module_for(ModuleKind::Kernel, path, identity, seen)
        };
        self.kernel.insert(Mapping { end: seen.end, offset: seen.start, module, ..recorded });
        self.kernel.generation = self.next_generation();
    }

    /// A BPF program or trampoline is a module of its own, of one function, as in perf.
    pub(super) fn map_kernel_symbol(&mut self, symbol: &Ksymbol<'_>) {
        let start = symbol.address;
        if symbol.unregistered {
            if let Some(KernelCode::Symbol { .. }) = self.kernel_code.get(&start) {
                self.kernel_code.remove(&start);
            }
            return;
        }
        let end = start.saturating_add(symbol.length.into());
        let identity = Identity::Inode { device: 0, inode: start, generation: 0 };
        let seen = Sighting { start, end, ..Sighting::default() };
        let module = self.module_for(ModuleKind::Kernel, symbol.name, identity, seen);
        self.kernel_code.insert(start, KernelCode::Symbol { length: symbol.length, kind: symbol.kind, module });
        self.kernel.insert(Mapping { start, end, offset: start, module, origin: 0 });
        self.kernel.generation = self.next_generation();
    }

    pub(super) fn module_for(&mut self, kind: ModuleKind, path: &[u8], identity: Identity, seen: Sighting) -> ModuleId {
        let key = (path.to_vec(), identity);
        if let Some(&id) = self.by_identity.get(&key) {
            return id;
        }
        let id = self.add_module(kind, path, key.1.clone(), seen);
        self.by_identity.insert(key, id);
        id
    }

    fn add_module(&mut self, kind: ModuleKind, path: &[u8], identity: Identity, seen: Sighting) -> ModuleId {
        let id = ModuleId(self.modules.len() as u32);
        let mut module = Module::new(id, kind, path, identity, seen, Arc::clone(&self.search));
        module.is_this_kernel = kind == ModuleKind::Vdso && self.is_this_kernel();
        if let Some(build_id) = self.expected.get(path) {
            module.expect_build_id(build_id);
        }
        self.modules.push(module);
        id
    }

    fn jit_source(&mut self, id: ModuleId) -> &mut JitSource {
        let module = &mut self.modules[id.index()];
        module.jit.get_or_insert_with(|| Box::new(JitSource::new(module.seen.pid)))
    }

    fn jit_module(&mut self, pid: u32) -> ModuleId {
        if let Some(id) = self.process(pid).space.jit {
            return id;
        }
        let runtime =
            self.space(pid).all().find_map(|mapping| Runtime::of(file_name(&self.module(mapping.module).path)));
        self.add_jit_module(pid, runtime)
    }

    fn add_jit_module(&mut self, pid: u32, runtime: Option<Runtime>) -> ModuleId {
        let path = format!("/tmp/perf-{pid}.map");
        let id = self.module_for(
            ModuleKind::Jit,
            path.as_bytes(),
            Identity::Unknown,
            Sighting { pid, ..Sighting::default() },
        );
        self.process(pid).space.jit = Some(id);
        let is_live = self.search.is_live();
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
        let id = self.jit_module(pid);
        let search = Arc::clone(&self.search);
        self.jit_source(id).announce_dump(&search, path);
        self.follow_jit_history(pid, id);
    }

    /// A live runtime is still writing its history, so then the last function at an address is always taken.
    fn follow_jit_history(&mut self, pid: u32, id: ModuleId) {
        let module = self.module(id);
        let has_times = module.jit.as_ref().is_some_and(|jit| jit.has_dump()) || self.search.carried.is_some();
        let table = (has_times && !self.search.is_live()).then(|| module.jit_table()).flatten();
        if let Some(table) = table.filter(|table| table.next_reuse(0) != u64::MAX) {
            let generation = self.next_generation();
            let space = &mut self.process(pid).space;
            space.history = Some(JitHistory { module: id, table, now: u64::MAX });
            space.generation = generation;
            self.next_reuse = 0;
        }
    }

    /// A child goes on with its parent's JIT code, and lists what it adds in a map of its own.
    pub(super) fn inherit_jit(&mut self, parent: u32, child: u32) {
        let Some(inherited) = self.space(parent).jit else { return };
        self.process(child).space.history = None;
        let runtime = self.jit_source(inherited).runtime;
        let own = self.add_jit_module(child, runtime);
        let generation = self.next_generation();
        self.modules[own.index()].jit_parent = Some(inherited);
        self.process(child).space.generation = generation;
    }
}

pub(super) fn is_anonymous(path: &[u8]) -> bool {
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
