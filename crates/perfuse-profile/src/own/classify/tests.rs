use super::*;
use crate::function::tests::function;

/// Each line has a kind, a binary, a source file or `-`, and a name. They are the functions of one profile.
#[track_caller]
fn check(boundary: OwnCode, table: &str) {
    let lines: Vec<Vec<_>> = table.trim().lines().map(|line| line.split('|').map(str::trim).collect()).collect();
    let made = |line: &Vec<&str>| function(line[3], line[1], 0, 0, (line[2] != "-").then_some((line[2], 1)));
    let code = Code { functions: lines.iter().map(made).collect(), ..Code::default() };
    for (line, kind) in lines.iter().zip(kinds(&code, &boundary)) {
        assert_eq!(kind.name(), line[0], "{line:?}");
    }
}

#[test]
fn rust_and_cpp_go_by_their_source() {
    let table = "
        own     | /p/app | /p/src/main.rs | <alloc::vec::Vec<u8> as app::Encode>::encode
        library | /p/app | /rustc/4d91de4/library/core/src/iter/traits/accum.rs | sum
        library | /p/app | /rust/deps/hashbrown-0.15.2/src/raw/mod.rs | find
        library | /p/app | /home/u/.cargo/registry/src/mirror-1949cf8c/serde-1.0.0/src/de.rs | visit
        library | /p/app | /cache/registry/src/index.crates.io-1949cf8c/serde-1.0.0/src/de.rs | visit
        library | /p/app | /home/u/.cargo/git/checkouts/tokio-377c59/abc/src/lib.rs | poll
        library | /p/app | /usr/bin/../lib/gcc/x86_64-linux-gnu/12/../../../../include/c++/12/bits/stl_algo.h | sort
        library | /p/app | /p/build/_deps/fmt-src/src/format.cc | vformat
        own     | /p/app | /p/vendor/../library/lib/parse.c | parse
        library | /p/app | malloc.c | sysmalloc
        runtime | /p/app | - | _start
        own     | /usr/local/bin/app | /usr/src/app/main.c | main
        library | /usr/lib/libc.so.6 | ./malloc/malloc.c | malloc
        runtime | /usr/lib/ld-linux-x86-64.so.2 | ./elf/rtld.c | dl_main
        own     | /p/build/lib/libmine.so | /p/mine.c | mine
        library | /env/lib/libz.so.1 | - | inflate";
    check(OwnCode::new(), table);
}

#[test]
fn without_debug_info_names_decide() {
    let table = "
        own     | /p/app | - | app::main
        own     | /p/app | - | <app::Row as core::fmt::Display>::fmt
        own     | /p/app | - | <u32 as app::Encode>::encode
        own     | /p/app | - | corelib::run
        own     | /p/node_exporter | - | main.main
        library | /p/app | - | core::fmt::write
        library | /p/app | - | <&mut W as core::fmt::Write>::write_str
        library | /p/app | - | <alloc::vec::Vec<app::Row> as core::ops::drop::Drop>::drop
        library | /p/app | - | std::vector<Row>::push_back
        library | /p/app | - | __memcpy_avx_unaligned
        library | /p/app | - | memcpy@plt
        library | /usr/bin/sort | - | main";
    check(OwnCode::new(), table);
}

#[test]
fn the_root_of_go_is_found_wherever_it_is() {
    let table = "
        runtime | /p/app | /sdk/src/runtime/proc.go | runtime.main
        runtime | /p/app | /sdk/src/runtime/asm_amd64.s | gogo
        library | /p/app | /sdk/src/slices/iter.go | main.main.Sorted[...].func1
        library | /p/app | /home/u/go/pkg/mod/go.uber.org/zap@v1.27.0/logger.go | go.uber.org/zap.New
        own     | /p/app | /home/u/src/log/main.go | main.main
        own     | /p/app | /home/u/src/internal/a.go | shop/internal.Run";
    check(OwnCode::new(), table);
    let trimmed = "
        library | /p/app | encoding/json/decode.go | encoding/json.Unmarshal
        library | /p/app | go.uber.org/zap@v1.27.0/logger.go | go.uber.org/zap.New
        own     | /p/app | shop/log/log.go | shop/log.Print";
    check(OwnCode::new(), trimmed);
}

#[test]
fn interpreted_code_goes_by_its_file_or_package() {
    let table = "
        own     | [python] | /p/app.py | main
        library | [python] | /opt/py/lib/python3.13t/json/decoder.py | decode
        library | [python] | /p/.venv/lib/python3.12/site-packages/yaml/main.py | load
        library | /p/.venv/lib/python3.12/site-packages/numpy/_core.so | - | add
        runtime | /opt/py/bin/python3.13t | /build/Python/ceval.c | _PyEval_EvalFrameDefault
        own     | [java] | com/example/Shop.java | com.example.Shop.main
        library | [java] | java/util/HashMap.java | java.util.HashMap.get
        library | [java] | - | com.example.Shop$$Lambda.run
        runtime | /jdk/lib/server/libjvm.so | - | G1ParScanThreadState::trim_queue
        own     | [javascript] | /p/index.js | handle
        library | [javascript] | node:internal/fs/utils | getOptions
        library | [javascript] | /p/node_modules/express/index.js | next
        runtime | [javascript] | - | ArraySort
        own     | [JIT] | - | JS:*handle /p/index.js:3:9
        library | [JIT] | - | JS:~open node:fs:10:2
        library | [JIT] | - | py::load:/usr/lib/python3.12/json/__init__.py
        runtime | [JIT] | - | BytecodeHandler:Wide";
    check(OwnCode::new(), table);
}

#[test]
fn places_move_the_boundary() {
    let boundary = OwnCode::new().only("/p").only("com.example").only("site-packages/shop").only("postgres");
    let table = "
        own     | /p/app | /p/build/../src/main.c | main
        library | /p/app | /p/src/generated/tables.c | look_up
        library | /p/app | /other/dependency.c | help
        library | /p/app | /plenty/main.c | main
        library | [javascript] | /p/node_modules/express/index.js | next
        own     | [python] | /usr/lib/python3.12/site-packages/shop/cart.py | add
        own     | [java] | com/example/Shop.java | com.example.Shop.main
        library | [java] | com/examples/Other.java | com.examples.Other.main
        own     | /usr/bin/postgres | - | ExecScan
        library | /usr/bin/postgres | /usr/include/stdlib.h | atoi
        own     | /p/python | /p/Python/ceval.c | _PyEval_EvalFrameDefault
        runtime | /usr/bin/node | - | main";
    check(boundary.without("generated"), table);
}
