//! The helper functions that a module calls.

/// Each calls only those before it.
const HELPERS: &str = include_str!("helpers.wgsl");

pub fn helpers_for(functions: &str) -> String {
    let mut needed = Vec::new();
    for helper in HELPERS.rsplit("\nfn ").filter(|text| !text.starts_with("//")) {
        let call = helper.split_inclusive('(').next().unwrap_or(helper);
        if functions.contains(call) || needed.iter().any(|other: &&str| other.contains(call)) {
            needed.push(helper);
        }
    }
    needed.iter().rev().map(|helper| format!("\nfn {helper}")).collect()
}
