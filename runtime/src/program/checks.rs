//! The checks that the environment asks of every kernel.

use std::sync::LazyLock;

use petrary_jit::checks::{CheckLevel, Checks};
use petrary_jit::target::TargetSpec;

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

pub fn for_sources(target: &TargetSpec) -> Result<Checks> {
    let wanted = WANTED.clone()?;
    Ok(Checks {
        time_limit_ms: wanted.time_limit_ms.filter(|_| target.can_watch_kernels()),
        ..wanted
    })
}

/// A block tests its indices anyway, and is refused if only some may reach a barrier.
pub fn for_blocks(target: &TargetSpec) -> Result<Checks> {
    let wanted = for_sources(target)?;
    Ok(Checks {
        level: if wanted.level == CheckLevel::Races { CheckLevel::Races } else { CheckLevel::Off },
        ..wanted
    })
}
