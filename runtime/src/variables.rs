//! Reads environment variables. An empty one is not set.

use std::ffi::OsString;

use crate::error::{Error, Result};

pub fn variable(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

pub fn parsed<T>(
    name: &str,
    expected: &str,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<Option<T>> {
    let check = |value: OsString| {
        let refusal =
            || Error::invalid(format!("{name} is `{}`, and must be {expected}", value.display()));
        value.to_str().and_then(&parse).ok_or_else(refusal)
    };
    variable(name).map(check).transpose()
}
