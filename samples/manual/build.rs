//! Writes a doctest for each Rust example in the manual.

#[allow(unused, reason = "it serves the tests too")]
#[path = "tests/manual/pages.rs"]
mod pages;

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    // A package of this crate has no manual around it, and so no doctests that build.
    if !pages::root().join("README.md").exists() {
        return Ok(());
    }
    println!("cargo::rerun-if-changed=../../README.md\ncargo::rerun-if-changed=../../docs");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    let mut doctests = String::new();
    for page in pages::all()? {
        let name =
            page.name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_").to_lowercase();
        let folder = out.join(&name);
        _ = fs::remove_dir_all(&folder);
        page.save_files(&folder)?;
        for example in page.examples.iter().filter(|example| example.language == "rust") {
            let code = &example.code;
            let flags = example.flags.join(",");
            let line = example.line;
            let (result, end) = match code.contains("fn main(") {
                true => ("impl std::process::Termination", "main()"),
                false => ("Result<(), Box<dyn std::error::Error>>", "Ok(())"),
            };
            let start = format!("std::env::set_current_dir({folder:?}).unwrap();");
            let text =
                format!("```{flags}\nfn main() -> {result} {{\n{start}\n{code}{end}\n}}\n```");
            doctests += &format!("#[doc = {text:?}]\nmod {name}_line_{line} {{}}\n");
        }
    }
    fs::write(out.join("examples.rs"), doctests)
}
