//! Writing the latest version.

use super::model::{Carried, CarriedModule, HAD_FILE, LACKS_DWARF, MAGIC, VERSION, WAS_OVERWRITTEN};
use crate::symbol::{Function, FunctionId};
use rustc_hash::FxHashMap;
use std::sync::Arc;

impl Carried {
    pub(crate) fn encode(&self) -> Vec<u8> {
        let mut encoder = Encoder::default();
        encoder.body.count(self.modules.len());
        for (key, module) in &self.modules {
            encoder.body.bytes(key);
            encoder.module(module);
        }
        let mut head = Output(MAGIC.to_vec());
        head.number(VERSION);
        head.count(encoder.string_numbers.len());
        [head.0, encoder.strings.0, encoder.body.0].concat()
    }
}

#[derive(Default)]
struct Output(Vec<u8>);

impl Output {
    fn number(&mut self, number: u64) {
        leb128::write::unsigned(&mut self.0, number).expect("a vector takes any write");
    }

    fn count(&mut self, count: usize) {
        self.number(count as u64);
    }

    fn bytes(&mut self, bytes: &[u8]) {
        self.count(bytes.len());
        self.0.extend_from_slice(bytes);
    }
}

#[derive(Default)]
struct Encoder<'a> {
    strings: Output,
    string_numbers: FxHashMap<&'a str, usize>,
    body: Output,
}

impl<'a> Encoder<'a> {
    fn string(&mut self, text: impl Into<Option<&'a Arc<str>>>) {
        self.text(text.into().map(|text| &**text));
    }

    fn text(&mut self, text: Option<&'a str>) {
        let next = self.string_numbers.len() + 1;
        let number = text.map_or(0, |text| {
            *self.string_numbers.entry(text).or_insert_with(|| {
                self.strings.bytes(text.as_bytes());
                next
            })
        });
        self.body.count(number);
    }

    fn place(&mut self, file: Option<&'a Arc<str>>, line: Option<u32>) {
        self.string(file);
        self.body.number(line.unwrap_or(0).into());
    }

    fn module(&mut self, module: &'a CarriedModule) {
        let flag = |is_set, flag| if is_set { flag } else { 0 };
        self.body.number(
            flag(module.had_file, HAD_FILE)
                | flag(module.was_overwritten, WAS_OVERWRITTEN)
                | flag(module.lacks_dwarf, LACKS_DWARF),
        );
        self.body.bytes(module.build_id.as_deref().unwrap_or_default());
        self.body.number(module.stamp.map_or(0, |stamp| stamp.len));
        self.body.number(module.stamp.map_or(0, |stamp| stamp.modified.cast_unsigned()));
        self.body.count(module.owners.len());
        for &owner in &module.owners {
            self.body.number(owner.into());
        }
        self.symbols(module);
        self.body.count(module.unnamed.len());
        for (&start, &end) in &module.unnamed {
            self.body.number(start);
            self.body.number(end - start);
        }
        self.body.count(module.sources.len());
        for (file, digest) in &module.sources {
            self.string(file);
            self.body.bytes(digest);
        }
        let generated = module.jit.iter().flat_map(|table| table.functions()).collect::<Vec<_>>();
        self.body.count(generated.len());
        for function in generated {
            for number in [function.start, function.end - function.start, function.time, function.order.into()] {
                self.body.number(number);
            }
            self.text(Some(function.name));
        }
    }

    fn symbols(&mut self, module: &'a CarriedModule) {
        let mut functions = Vec::new();
        let mut numbers = FxHashMap::<FunctionId, usize>::default();
        for frame in module.symbols.values().flat_map(|symbol| symbol.frames()) {
            numbers.entry(frame.function.id()).or_insert_with(|| {
                functions.push(&*frame.function);
                functions.len() - 1
            });
        }
        self.body.count(functions.len());
        for function in functions {
            self.function(function);
        }
        self.body.count(module.symbols.len());
        let mut previous = 0;
        for (&offset, symbol) in &module.symbols {
            self.body.number(offset - previous);
            previous = offset;
            self.body.count(symbol.frames.len());
            for frame in &symbol.frames {
                self.body.count(numbers[&frame.function.id()]);
                self.place(frame.file(), frame.line);
            }
        }
    }

    fn function(&mut self, function: &'a Function) {
        self.string(function.name());
        self.string(function.declaration.long_name.as_ref());
        self.place(function.file(), function.line());
        let Some(range) = function.range() else { return self.body.number(0) };
        for number in [1, range.start, range.end - range.start] {
            self.body.number(number);
        }
        self.body.count(function.folded.len());
        for name in &function.folded {
            self.string(name);
        }
    }
}
