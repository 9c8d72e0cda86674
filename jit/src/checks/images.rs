//! The faults that the image functions hold for checked kernels.

use petrary_target::image::ChannelType;

use super::CheckTable;
use super::report::CheckSite;
use crate::builtins::image::ChannelClass;
use crate::ir::{Builder, FaultKind, Function, Inst, Module, Op, Values};

fn is_image_fault(inst: &Inst) -> bool {
    matches!(inst.op, Op::Fault { kind, .. } if kind.is_for_checked_kernels())
}

/// Deletes the faults, from a function of a kernel without checks.
pub(crate) fn drop_faults(function: &mut Function) {
    if function.body.any(&mut is_image_fault) {
        Builder::rewrite(function, &mut |_, inst| is_image_fault(inst).then(Values::new));
    }
}

/// Makes a check of each fault, with a site for its position.
pub(super) fn add_sites(module: &mut Module, check_table: &mut CheckTable) {
    for function in &mut module.functions {
        function.body.walk_mut(&mut |inst| {
            let site = match inst.op {
                Op::Fault { kind: FaultKind::OutsideImage, .. } => CheckSite::OutsideImage,
                Op::Fault { kind: FaultKind::ImageFormat, .. } => CheckSite::ImageFormat,
                _ => return,
            };
            let site = check_table.add_site(inst.pos, site);
            inst.op = Op::Fault { kind: FaultKind::Check, site };
        });
    }
}

/// Describes a [`FaultKind::OutsideImage`] of a work-item.
pub(super) fn describe_outside(item: &str, operands: [u64; 3]) -> String {
    let [[x, y], [z, width], [height, depth]] =
        operands.map(|pair| [pair as i32, (pair >> 32) as i32]);
    let (pixel, size) = match (z, depth) {
        (0, 1) => (format!("({x}, {y})"), format!("{width} by {height}")),
        _ => (format!("({x}, {y}, {z})"), format!("{width} by {height} by {depth}")),
    };
    format!("out of range: {item} uses pixel {pixel} of an image of {size}")
}

/// Describes a [`FaultKind::ImageFormat`] of a work-item.
pub(super) fn describe_format(item: &str, type_code: u64, class: u64) -> Option<String> {
    let code = type_code.checked_add(ChannelType::Snorm8 as u64)?;
    let &ty = ChannelType::ALL.iter().find(|&&ty| ty as u64 == code)?;
    let used = ChannelClass::ALL.get(class as usize)?.suffix();
    let needed = ChannelClass::for_type(ty).suffix();
    Some(format!(
        "wrong type of channel: {item} uses `read_image{used}` or `write_image{used}` on channels \
         of type {ty:?}, which need `read_image{needed}` and `write_image{needed}`"
    ))
}
