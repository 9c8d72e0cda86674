//! The run-time checks that environment variables turn on for every kernel.

use std::sync::LazyLock;

use petrary_target::TargetSpec;
use petrary_target::fault::{CheckLevel, Checks};

use crate::error::Result;
use crate::variables::parsed;

static WANTED: LazyLock<Result<Checks>> = LazyLock::new(|| {
    let level = |text: &str| match text {
        "0" => Some(CheckLevel::Off),
        "1" => Some(CheckLevel::Accesses),
        "races" => Some(CheckLevel::Races),
        _ => None,
    };
    Ok(Checks {
        level: parsed("PETRARY_CHECK", "`0`, `1` or `races`", level)?.unwrap_or_default(),
        time_limit_ms: parsed(
            "PETRARY_TIME_LIMIT",
            "a number of seconds above zero",
            Checks::parse_time_limit,
        )?,
    })
});

/// Returns the checks for kernels that are built from source.
pub fn for_sources(target: &TargetSpec) -> Result<Checks> {
    let wanted = WANTED.clone()?;
    let time_limit_ms = if target.can_watch_kernels() { wanted.time_limit_ms } else { None };
    Ok(Checks { time_limit_ms, ..wanted })
}

/// Returns the checks for blocks. They need no checks of accesses or barriers: a block always
/// checks its indices, and does not compile with a divergent barrier.
pub fn for_blocks(target: &TargetSpec) -> Result<Checks> {
    let wanted = for_sources(target)?;
    Ok(Checks {
        level: if wanted.level == CheckLevel::Races { CheckLevel::Races } else { CheckLevel::Off },
        ..wanted
    })
}
