//! Reads one type's bytes as another type. The runtime declares `reinterpret` itself, since that
//! function's bounds name `Plain`.

use petrary_jit::ir::{Op, Values};

use crate::calls::CallArguments;
use crate::context::StagingContext;
use crate::types::layout::TypeLayout;
use crate::values::place::RawPlace;
use crate::values::raw::zeros;

/// Emits `reinterpret`. The value goes through a slot, which the passes promote to registers.
pub fn reinterpret(cx: &StagingContext, to: TypeLayout, mut arguments: CallArguments) -> Values {
    let value = arguments.next_raw();
    let slot = cx.temporary_slot(to.size.max(value.layout.size), to.align.max(value.layout.align));
    let result = RawPlace::in_memory(to.clone(), slot);
    if to.contains(|part| !part.variants().is_empty()) {
        // An enum's zeros would leave its other variants' bytes unwritten.
        cx.ir().effect(Op::Zero { size: to.size, align: to.align }, &[slot]);
    } else {
        result.store(cx, &zeros(cx, &to));
    }
    RawPlace::in_memory(value.layout, slot).store(cx, &value.values);
    result.load(cx).values
}
