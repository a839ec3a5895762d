//! The attributes of `testkit`, which documents them.

use proc_macro::{TokenStream, TokenTree};

#[proc_macro_attribute]
pub fn test(needs: TokenStream, function: TokenStream) -> TokenStream {
    register(function, |name| {
        format!(
            "::testkit::Test {{ module: module_path!(), name: \"{name}\", run: {name}, \
             needs: {{ #[allow(unused_imports)] use ::testkit::Need::*; &[{needs}] }} }}"
        )
    })
}

#[proc_macro_attribute]
pub fn workload(_: TokenStream, function: TokenStream) -> TokenStream {
    register(function, |name| format!("::testkit::Workload {{ name: \"{name}\", run: {name} }}"))
}

fn register(mut function: TokenStream, entry: impl FnOnce(&str) -> String) -> TokenStream {
    let is_fn = |token: &TokenTree| matches!(token, TokenTree::Ident(word) if word.to_string() == "fn");
    let name = function.clone().into_iter().skip_while(|token| !is_fn(token)).nth(1).expect("expected a function");
    let submit = format!("::testkit::inventory::submit! {{ {} }}", entry(&name.to_string()));
    function.extend(submit.parse::<TokenStream>().expect("the arguments are valid tokens"));
    function
}
