//! Turns everything that a function takes from its launch into parameters, which callers pass down.
//! Only kernels' functions then need to know the launch ABI.

use std::collections::{BTreeMap, BTreeSet};

use petrary_target::image::ImageField;
use petrary_target::target::TargetSpec;

use super::records;
use crate::ir::{
    Builder, CheckMemory, Inst, Module, Op, QueueRequest, RangeQuery, Space, Type, Values, VarId,
    arithmetic_ops, collective_ops, control_flow_ops, memory_ops,
};

/// A value that a function takes from its launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LaunchInput {
    Range(RangeQuery, u8),
    BufferSize(u32),
    Image(u32, ImageField),
    Local(VarId),
    /// The start of the program's data, as a constant or a global pointer.
    Data(Space),
    /// The same, for the variables that the runtime may have moved. See [`Module::common_bytes`].
    MovedData(Space),
    Faults,
    Shadow,
    SvmTable,
    Output,
    Queue(QueueRequest),
}

impl LaunchInput {
    /// `variables` has the input from which each variable's address follows.
    fn of(inst: &Inst, variables: &[Self]) -> Option<Self> {
        Some(match inst.op {
            Op::Range(range, dimension) => Self::Range(range, dimension),
            Op::BufferSize(param) => Self::BufferSize(param),
            Op::Image(param, field) => Self::Image(param, field),
            Op::Address(id) => variables[id.index()],
            Op::Fault { .. } | Op::Record(CheckMemory::Faults) => Self::Faults,
            Op::Record(CheckMemory::Shadow) => Self::Shadow,
            Op::Record(CheckMemory::SvmTable) => Self::SvmTable,
            Op::Print => Self::Output,
            Op::Queue(request) => Self::Queue(request),
            Op::Enqueue(_)
            | Op::MayFault
            | Op::TargetHas(_)
            | Op::Hardware(..)
            | Op::Argument(_)
            | Op::Binding(_)
            | Op::Offset
            | Op::Slot { .. }
            | Op::Call(_)
            | Op::Copy { .. }
            | Op::Zero { .. }
            | arithmetic_ops!()
            | memory_ops!()
            | collective_ops!()
            | control_flow_ops!() => return None,
        })
    }

    fn ty(self) -> Type {
        match self {
            Self::Range(..) | Self::BufferSize(_) | Self::Queue(QueueRequest::Scope) => Type::I64,
            Self::Image(..) => Type::I32,
            Self::Local(_) => Type::Ptr(Space::Local),
            Self::SvmTable => Type::Ptr(Space::Constant),
            Self::Data(space) | Self::MovedData(space) => Type::Ptr(space),
            Self::Faults | Self::Shadow | Self::Output | Self::Queue(_) => Type::Ptr(Space::Global),
        }
    }
}

/// Returns each function's new parameters, which follow its old ones. `offsets` gives each
/// variable's offset in the program's data.
pub fn pass_down(
    module: &mut Module,
    offsets: &[u64],
    target: &TargetSpec,
) -> Vec<Vec<LaunchInput>> {
    let input_of = |id: VarId| match module[id].space {
        Space::Local => LaunchInput::Local(id),
        space if (1..=offsets[id.index()]).contains(&module.common_bytes) => {
            LaunchInput::MovedData(space)
        }
        space => LaunchInput::Data(space),
    };
    let variables = Vec::from_iter((0..module.variables.len()).map(VarId::new).map(input_of));
    let mut needs = Vec::<Vec<LaunchInput>>::with_capacity(module.functions.len());
    for function in &mut module.functions {
        let mut own = BTreeSet::new();
        function.body.walk(&mut |inst| match inst.op {
            Op::Call(callee) => own.extend(&needs[callee.index()]),
            _ => own.extend(LaunchInput::of(inst, &variables)),
        });
        if !own.is_empty() {
            let params: BTreeMap<_, _> =
                own.iter().map(|&input| (input, function.new_value(input.ty()))).collect();
            function.body.params.extend(params.values().copied());
            Builder::rewrite(function, &mut |builder, inst| {
                if let Op::Call(callee) = inst.op {
                    inst.args.extend(needs[callee.index()].iter().map(|input| params[input]));
                }
                let value = params[&LaunchInput::of(inst, &variables)?];
                Some(match inst.op {
                    Op::Fault { kind, site } => {
                        records::fault(builder, value, kind, site, &inst.args, target)
                    }
                    Op::Print => records::print(builder, value, &inst.args),
                    Op::Address(id) => {
                        Values::from_slice(&[builder.offset_imm(value, offsets[id.index()] as i64)])
                    }
                    _ => Values::from_slice(&[value]),
                })
            });
        }
        needs.push(own.into_iter().collect());
    }
    needs
}
