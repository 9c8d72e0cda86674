//! Legalisation: rewrites the operations that a target lacks, or defines differently from the IR.

mod atomics;
mod bit_operations;
mod division;
pub(super) mod else_if_chains;
mod missing_operations;
mod narrow_floats;
mod narrow_types;
mod packed_bytes;
mod parameters;
mod target_features;
mod undefined;
mod wgsl;

pub use atomics::{expand_atomics, expand_atomics_where};
pub use bit_operations::expand_bit_operations;
pub use division::shorten_divisions;
pub use else_if_chains::flatten_else_if_chains;
pub use missing_operations::{
    check_atomics, expand_division, expand_half_conversions, expand_quick_operations,
};
pub use narrow_floats::widen_narrow_floats;
pub use narrow_types::widen_narrow_types;
pub use parameters::limit_parameters;
pub use target_features::answer_target_queries;
pub use undefined::{avoid_undefined_results, fuse_in_software};
pub use wgsl::adapt_to_wgsl;
