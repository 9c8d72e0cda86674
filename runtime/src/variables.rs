//! Reads environment variables. An empty variable counts as not set.

use std::ffi::OsString;

use crate::error::{Error, Result};

pub fn variable(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

/// Parses a variable, if it is set. `expected` describes the valid values in the error message.
pub fn parsed<T>(
    name: &str,
    expected: &str,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<Option<T>> {
    let Some(value) = variable(name) else { return Ok(None) };
    match value.to_str().and_then(parse) {
        Some(parsed) => Ok(Some(parsed)),
        None => {
            Err(Error::invalid(format!("{name} is `{}`, and must be {expected}", value.display())))
        }
    }
}
