//! The helper functions that a module calls.

/// All helper functions. Each calls only those before it.
const HELPERS: &str = include_str!("helpers.wgsl");

/// Returns the helpers that the functions call, directly or not.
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
