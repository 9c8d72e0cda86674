//! Workarounds for drivers' bugs, as IR-to-IR passes.

mod lavapipe;
mod lavapipe_nesting;
mod lavapipe_rounding;
mod mesa;
mod pocl;

pub use lavapipe::{hide_minus_one, hide_zeros_from_division, keep_exits_flat};
pub use lavapipe_nesting::check_nesting;
pub use lavapipe_rounding::round_in_integers;
pub use mesa::avoid_mesa_bugs;
pub use pocl::meet_before_early_returns;
