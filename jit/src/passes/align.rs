//! Raises the alignment of loads and stores to what their addresses prove, so that back ends can
//! merge neighbouring accesses.

use crate::analysis::polynomials::{AddressPrecision, Polynomials};
use crate::ir::{Function, Op, Space, Type, Value, Variable};

/// The greatest useful alignment. No device has wider accesses.
pub const MAX_ALIGN: u32 = 16;

/// `aligned` lists the pointers that are known to be multiples of [`MAX_ALIGN`].
pub fn run(function: &mut Function, variables: &[Variable], aligned: &[Value]) {
    let may_gain = |function: &Function, pointer| match function.ty(pointer) {
        Type::Ptr(Space::Local | Space::Private) => true,
        _ => !aligned.is_empty(),
    };
    if !function.body.any(&mut |inst| {
        matches!(inst.op, Op::Load(_) | Op::Store(_)) && may_gain(function, inst.args[0])
    }) {
        return;
    }
    let mut polynomials = Polynomials::of(function);
    let mut body = std::mem::take(&mut function.body);
    body.walk_mut(&mut |inst| {
        if let Op::Load(access) | Op::Store(access) = &mut inst.op
            && may_gain(function, inst.args[0])
        {
            let (base, sum) =
                polynomials.address(function, inst.args[0], AddressPrecision::LowWord);
            let of_base = match polynomials.definitions.get(base).map(|definition| &definition.op) {
                Some(&Op::Address(variable)) => variables[variable.index()].align,
                Some(&Op::Slot { align, .. }) => align,
                _ if aligned.contains(&base) => MAX_ALIGN,
                _ => 1,
            };
            access.align =
                access.align.max(of_base.min(1 << sum.trailing_zeros().min(MAX_ALIGN.ilog2())));
        }
    });
    function.body = body;
}
