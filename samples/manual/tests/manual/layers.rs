//! Checks that the crates' top-level modules use each other only as `docs/architecture.md` allows.
//!
//! The page has a `layers=FOLDER` block for each crate. Each line is a layer, and its modules may
//! use only the modules on later lines. Unit tests are exempt.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use walkdir::WalkDir;

use crate::{assert_none, pages};

fn tokenize(source: &str) -> Vec<TokenTree> {
    source.parse::<TokenStream>().unwrap().into_iter().collect()
}

/// Whether the tokens start with these words and punctuation marks.
fn starts_with(tokens: &[TokenTree], words: &[&str]) -> bool {
    let is_word = |(token, word): (&TokenTree, &&str)| token.to_string() == *word;
    tokens.len() >= words.len() && tokens.iter().zip(words).all(is_word)
}

fn braced(token: &TokenTree) -> Option<Vec<TokenTree>> {
    let TokenTree::Group(group) = token else { return None };
    (group.delimiter() == Delimiter::Brace).then(|| group.stream().into_iter().collect())
}

/// Returns the tokens after the item that `tokens` starts with.
fn skip_item(tokens: &[TokenTree]) -> &[TokenTree] {
    let end = tokens.iter().position(|token| token.to_string() == ";" || braced(token).is_some());
    end.map_or(&[], |end| &tokens[end + 1..])
}

/// Adds every name that the code takes from the crate's root, through `crate::` or `super::`.
/// `depth` is the number of modules between the root and the code.
fn collect_root_names(mut tokens: &[TokenTree], depth: usize, names: &mut BTreeSet<String>) {
    while let [token, rest @ ..] = tokens {
        if starts_with(tokens, &["#", "[cfg (test)]"]) {
            tokens = skip_item(rest);
            continue;
        }
        if let [_, _, body, after @ ..] = tokens
            && starts_with(tokens, &["mod"])
            && let Some(body) = braced(body)
        {
            collect_root_names(&body, depth + 1, names);
            tokens = after;
            continue;
        }
        for root in [vec!["crate", ":", ":"], ["super", ":", ":"].repeat(depth)] {
            if starts_with(tokens, &root) {
                names.extend(first_segments(&tokens[root.len()]));
            }
        }
        if let TokenTree::Group(group) = token {
            collect_root_names(&Vec::from_iter(group.stream()), depth, names);
        }
        tokens = rest;
    }
}

/// Returns `a` for `a`, and `a` and `c` for `{a::b, c}`.
fn first_segments(token: &TokenTree) -> Vec<String> {
    let Some(list) = braced(token) else { return vec![token.to_string()] };
    let paths = list.split(|token| token.to_string() == ",");
    paths.filter_map(|path| path.first()).map(ToString::to_string).collect()
}

/// Returns the module behind each name that `lib.rs` imports, so that `crate::Device` counts as a
/// use of `device_handle`.
fn reexports(lib: &str) -> BTreeMap<String, String> {
    let tokens = tokenize(lib);
    let mut modules = BTreeMap::new();
    for start in 0..tokens.len() {
        if !starts_with(&tokens[start..], &["use"]) {
            continue;
        }
        let import = tokens[start + 1..].iter().take_while(|token| token.to_string() != ";");
        let text = import.cloned().collect::<TokenStream>().to_string();
        let mut words = text
            .split(|letter: char| !letter.is_alphanumeric() && letter != '_')
            .filter(|word| !["", "crate", "self", "as"].contains(word));
        let module = words.next().unwrap();
        modules.extend(words.map(|name| (name.to_owned(), module.to_owned())));
    }
    modules
}

/// Returns a message for each use that goes against the layers, and for each module that only one
/// of the folder and the layers has.
fn violations(folder: &Path, layers: &str) -> Vec<String> {
    let mut layer_of = BTreeMap::new();
    for (layer, line) in layers.lines().enumerate() {
        let modules = line.split('#').next().unwrap().split_whitespace();
        layer_of.extend(modules.map(|module| (module, layer)));
    }
    let reexports = reexports(&fs::read_to_string(folder.join("lib.rs")).unwrap());
    let mut unseen: BTreeSet<&str> = layer_of.keys().copied().collect();
    let mut messages = Vec::new();
    for entry in WalkDir::new(folder).sort_by_file_name() {
        let path = entry.unwrap().into_path();
        let file = path.strip_prefix(folder).unwrap();
        let is_rust = file.extension().is_some_and(|extension| extension == "rs");
        if !is_rust || file == "lib.rs" || file.ends_with("tests.rs") {
            continue;
        }
        let stem = file.with_extension("");
        let segments: Vec<&str> =
            stem.iter().map(|part| part.to_str().unwrap()).filter(|&part| part != "mod").collect();
        let module = segments[0];
        unseen.remove(module);
        let Some(own_layer) = layer_of.get(module) else {
            messages.push(format!("`{module}` is in no layer"));
            continue;
        };
        let mut names = BTreeSet::new();
        let tokens = tokenize(&fs::read_to_string(&path).unwrap());
        collect_root_names(&tokens, segments.len(), &mut names);
        for name in &names {
            let is_module = layer_of.contains_key(name.as_str());
            let used = if is_module { name } else { reexports.get(name).unwrap_or(name) };
            let is_not_below = layer_of.get(used.as_str()).is_some_and(|layer| layer <= own_layer);
            if used != module && is_not_below {
                let file = segments.join("::");
                messages.push(format!("`{file}` uses `{used}`, which is not below `{module}`"));
            }
        }
    }
    messages.extend(unseen.iter().map(|module| format!("there is no module `{module}`")));
    messages.dedup();
    messages
}

#[test]
fn each_module_uses_only_the_layers_below_it() {
    let all = pages::all().unwrap();
    let page = all.iter().find(|page| page.name == "docs/architecture.md").unwrap();
    let mut folders = Vec::new();
    let mut messages = Vec::new();
    for example in &page.examples {
        for folder in example.flags.iter().filter_map(|flag| flag.strip_prefix("layers=")) {
            folders.push(folder);
            let place = format!("{}:{}: in {folder}", page.name, example.line);
            let found = violations(&pages::root().join(folder), &example.code);
            messages.extend(found.iter().map(|message| format!("{place}, {message}")));
        }
    }
    assert_none(messages.into_iter());
    folders.sort_unstable();
    assert_eq!(folders, ["drivers/src", "jit/src", "runtime/src"]);
}

#[test]
fn every_way_to_name_a_higher_layer_is_found() {
    let check = |file: &str, code: &str| {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("low")).unwrap();
        let lib = "mod high; mod low; pub use high::{Inner as Thing, nested::Other};";
        let files = [("lib.rs", lib), ("high.rs", "use crate::low;"), ("low/mod.rs", "")];
        for (name, text) in files.into_iter().chain([(file, code)]) {
            fs::write(folder.path().join(name), text).unwrap();
        }
        violations(folder.path(), "high # The top\nlow")
    };
    for code in [
        "use crate::high::Inner;",
        "use crate::{low::a, high::{b, c}};",
        "use crate::Thing;",
        "use super::Other;",
        "mod inner { fn f() { super::super::high::f() } }",
        "macro_rules! m { () => { $crate::high::f() } }",
        "#[cfg(test)] mod tests {} fn f() { g(crate::high::X) }",
    ] {
        let expected = ["`low` uses `high`, which is not below `low`"];
        assert_eq!(check("low/mod.rs", code), expected, "{code}");
    }
    for code in
        ["use super::high;", "// crate::high", "#[cfg(test)] mod tests { use crate::high; }"]
    {
        assert_eq!(check("low/part.rs", code), [""; 0], "{code}");
    }
    assert_eq!(check("new.rs", ""), ["`new` is in no layer"]);
}
