//! The verifier, which checks the IR's rules on any module that can be built or parsed.

use std::fmt;

use petrary_target::SubGroups;
use rustc_hash::FxHashSet;

use super::call_graph::callees_first;
use super::enqueue::operand;
use super::{
    AtomicOp, Binary, CheckMemory, Compare, Conversion, Effect, Function, Inst, KernelParamKind,
    Label, Module, Op, Pos, PrintKind, QueueRequest, Region, Space, SubGroupOp, Type, Unary, Value,
    Variable,
};

/// A module that has passed the verifier.
#[derive(Clone, Copy)]
pub struct Verified<'a>(&'a Module);

impl std::ops::Deref for Verified<'_> {
    type Target = Module;

    fn deref(&self) -> &Module {
        self.0
    }
}

impl<'a> Verified<'a> {
    pub fn module(self) -> &'a Module {
        self.0
    }
}

/// A broken rule, and where it was found.
#[derive(Clone, Debug)]
pub struct VerifyError {
    pub message: String,
    pub pos: Pos,
}

impl fmt::Display for VerifyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// Returns the message as an error unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            return Err(format!($($message)*));
        }
    };
}

pub fn verify(module: &Module) -> Result<Verified<'_>, VerifyError> {
    let within =
        |name: &str, pos, message| VerifyError { message: format!("in `{name}`: {message}"), pos };
    for variable in &module.variables {
        check_variable(module, variable)
            .map_err(|message| within(&variable.name, variable.pos, message))?;
    }
    for function in &module.functions {
        let mut checker = Checker {
            module,
            function,
            values: vec![ScopeState::Undefined; function.value_count()],
            labels: vec![(ScopeState::Undefined, None); function.label_count()],
            pos: function.pos,
        };
        checker
            .region(&function.body)
            .map_err(|message| within(&function.name, checker.pos, message))?;
    }
    if let Err(function) = callees_first(module) {
        return Err(within(
            &module[function].name,
            module[function].pos,
            "the function is recursive".into(),
        ));
    }
    for kernel in module.entries() {
        check_kernel(module, kernel)
            .map_err(|message| within(&kernel.signature.name, Pos::default(), message))?;
    }
    Ok(Verified(module))
}

fn check_variable(module: &Module, variable: &Variable) -> Result<(), String> {
    let in_program =
        |variable: &Variable| matches!(variable.space, Space::Constant | Space::Global);
    require!(variable.align.is_power_of_two(), "the alignment is no power of two");
    if variable.space == Space::Local {
        require!(
            variable.bytes.is_empty() && variable.pointers.is_empty(),
            "a local variable has no initial value"
        );
        return Ok(());
    }
    require!(in_program(variable), "a variable cannot be {}", variable.space);
    let size = variable.size.ok_or("only a local variable can have a dynamic size")?;
    require!(variable.bytes.len() as u64 <= size, "the initial value is larger than the variable");
    for pointer in &variable.pointers {
        require!(
            pointer.offset.saturating_add(8) <= size,
            "a stored pointer lies outside the variable"
        );
        let target = module.variables.get(pointer.target.index());
        require!(
            target.is_some_and(in_program),
            "a stored pointer must lead to a constant or global variable"
        );
    }
    Ok(())
}

fn check_kernel(module: &Module, kernel: &super::EntryPoint) -> Result<(), String> {
    let function = module
        .functions
        .get(kernel.function.index())
        .ok_or("the kernel's function does not exist")?;
    let declared = kernel.signature.params.iter().map(|param| param.kind.ty());
    require!(
        declared.eq(function.params().iter().map(|&p| function.ty(p))),
        "the parameters differ from the function's"
    );
    require!(function.results.is_empty(), "a kernel has no results");
    require!(
        !kernel.signature.required_group_size.is_some_and(|size| size.contains(&0)),
        "a group size is zero"
    );
    require!(kernel.signature.max_group_items != Some(0), "the limit on a group's size is zero");
    require!(
        !(kernel.signature.is_cuda && kernel.signature.non_uniform_groups),
        "a kernel that is launched as in CUDA has uniform groups"
    );
    require!(
        kernel.signature.required_sub_group_size.is_none_or(is_width),
        "the size of a sub-group is a power of two, up to {}",
        SubGroups::MAX_SIZE
    );
    for param in &kernel.signature.params {
        let element = match param.kind {
            KernelParamKind::Buffer(_, element) => element,
            KernelParamKind::Local(element) | KernelParamKind::Value(element) => element,
        };
        require!(
            element.align().is_power_of_two(),
            "the alignment of `{}` is no power of two",
            param.name
        );
        if let super::Element::Pixels(ty) = element {
            require!(param.kind == KernelParamKind::image(ty), "an image is in global memory");
        }
        if let super::Element::Packets(ty) = element {
            require!(param.kind == KernelParamKind::pipe(ty), "a pipe is in global memory");
        }
        if let KernelParamKind::Buffer(space, _) = param.kind {
            require!(
                matches!(space, Space::Global | Space::Constant),
                "a buffer cannot be {space}"
            );
        }
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq)]
enum ScopeState {
    Undefined,
    InScope,
    OutOfScope,
}

struct Checker<'a> {
    module: &'a Module,
    function: &'a Function,
    values: Vec<ScopeState>,
    labels: Vec<(ScopeState, Option<&'a Inst>)>,
    pos: Pos,
}

impl<'a> Checker<'a> {
    fn region(&mut self, region: &'a Region) -> Result<(), String> {
        self.define(&region.params)?;
        require!(!region.insts.is_empty(), "a region is empty");
        for (index, inst) in region.insts.iter().enumerate() {
            self.pos = inst.pos;
            let name = || inst.op.name();
            let ends = inst.op.effect() == Effect::Terminator;
            require!(
                ends == (index + 1 == region.insts.len()),
                "`{}`: a region ends at its only terminator",
                name()
            );
            self.operands(inst)
                .and_then(|()| self.types(inst))
                .map_err(|message| format!("`{}`: {message}", name()))?;
            if let Some(label) = inst.op.label() {
                require!(
                    matches!(self.labels.get(label.index()), Some((ScopeState::Undefined, _))),
                    "a label is used twice"
                );
                self.labels[label.index()] = (ScopeState::InScope, Some(inst));
                inst.regions.iter().try_for_each(|region| self.region(region))?;
                self.labels[label.index()] = (ScopeState::OutOfScope, None);
            }
            self.define(&inst.results)?;
        }
        for value in region.params.iter().chain(region.insts.iter().flat_map(|inst| &inst.results))
        {
            self.values[value.index()] = ScopeState::OutOfScope;
        }
        Ok(())
    }

    fn define(&mut self, values: &[Value]) -> Result<(), String> {
        for &value in values {
            let is_new = self.values.get(value.index()) == Some(&ScopeState::Undefined);
            require!(
                is_new && self.function.as_constant(value).is_none(),
                "a value is defined twice"
            );
            self.values[value.index()] = ScopeState::InScope;
        }
        Ok(())
    }

    fn operands(&self, inst: &Inst) -> Result<(), String> {
        let params = inst.regions.iter().flat_map(|region| &region.params);
        let mut all = inst.args.iter().chain(&inst.results).chain(params);
        require!(
            all.all(|value| value.index() < self.values.len()),
            "a value belongs to another function"
        );
        for (index, &arg) in inst.args.iter().enumerate() {
            match self.function.as_constant(arg) {
                Some(bits) => require!(
                    bits == 0 || !self.function.ty(arg).is_ptr(),
                    "a constant pointer must be null"
                ),
                None => require!(
                    self.values[arg.index()] == ScopeState::InScope,
                    "operand {index} is not in scope"
                ),
            }
        }
        Ok(())
    }

    fn types_of(&self, values: &[Value]) -> smallvec::SmallVec<[Type; 8]> {
        values.iter().map(|&value| self.function.ty(value)).collect()
    }

    /// Returns the enclosing construct with this label.
    fn construct(&self, label: Label) -> Result<&'a Inst, &'static str> {
        self.labels
            .get(label.index())
            .and_then(|&(_, inst)| inst)
            .ok_or("the label does not enclose it")
    }

    /// Checks the types of an instruction's operands and results, and its regions.
    fn types(&self, inst: &Inst) -> Result<(), String> {
        use Type::{Bool, F32, F64, I32, I64, Ptr};
        let args = self.types_of(&inst.args);
        let results = self.types_of(&inst.results);
        let regions = inst.regions.len();
        require!(
            (regions > 0) == (inst.op.effect() == Effect::Construct),
            "only constructs have regions, and all do"
        );
        let has_params = inst.regions.iter().any(|region| !region.params.is_empty());
        require!(!has_params || matches!(inst.op, Op::Loop(_)), "only a loop has parameters");
        if let Op::Slot { align, .. } | Op::Copy { align, .. } | Op::Zero { align, .. } = inst.op {
            require!(align.is_power_of_two(), "the alignment is no power of two");
        }
        if let Op::Store(_) | Op::Copy { .. } | Op::Zero { .. } | Op::Atomic { .. } = inst.op {
            require!(
                args.first() != Some(&Ptr(Space::Constant)),
                "constant memory cannot be written"
            );
        }
        let fits = match (&inst.op, &args[..], &results[..]) {
            (&Op::Unary(op), &[a], &[r]) => {
                a == r && (is_kind(a, op.is_float()) || (op, a) == (Unary::Not, Bool))
            }
            (&Op::Binary { op, .. }, &[a, b], &[r]) => {
                let logical = a == Bool && matches!(op, Binary::And | Binary::Or | Binary::Xor);
                a == b && a == r && (is_kind(a, op.is_float()) || logical)
            }
            (&Op::Compare(op), &[a, b], [Bool]) if a == b => match op {
                Compare::Eq | Compare::Ne => !a.is_float(),
                Compare::ULt | Compare::ULe => a.is_int() || a.is_ptr(),
                _ => is_kind(a, op.is_float()),
            },
            (&Op::Convert(conversion), &[from], &[to]) => converts(conversion, from, to),
            (Op::Fma | Op::MulAdd, &[a, b, c], &[r]) => r.is_float() && [a, b, c] == [r; 3],
            (&Op::Quick(op), args, [F32]) => {
                args == &[F32; 2][..1 + usize::from(op == super::Quick::Divide)]
            }
            (Op::Select, &[Bool, a, b], &[r]) => a == r && b == r,
            (Op::Offset, &[a @ Ptr(_), I64], &[r]) => a == r,
            (Op::Slot { .. }, [], [Ptr(Space::Private)]) => true,
            (Op::Address(id), [], &[Ptr(space)]) => {
                self.module.variables.get(id.index()).is_some_and(|v| v.space == space)
            }
            (Op::Load(access), [Ptr(_)], &[ty]) | (Op::Store(access), &[Ptr(_), ty], []) => {
                ty != Bool && access.align.is_power_of_two()
            }
            (Op::Copy { .. }, [Ptr(_), Ptr(_)], []) | (Op::Zero { .. }, [Ptr(_)], []) => true,
            (&Op::Atomic { op, .. }, [Ptr(_), operands @ ..], results) => {
                match (op, operands, results) {
                    (AtomicOp::Load, [], &[ty]) | (AtomicOp::Store, &[ty], []) => op.takes(ty),
                    (AtomicOp::CompareExchange, &[a, b], &[r]) => op.takes(r) && a == r && b == r,
                    (AtomicOp::Load | AtomicOp::Store | AtomicOp::CompareExchange, ..) => false,
                    (_, &[a], &[r]) => op.takes(r) && a == r,
                    _ => false,
                }
            }
            (Op::Fence(_) | Op::Barrier(_) | Op::Unreachable, [], []) => true,
            (&Op::SubGroup { op, width }, args, results) => {
                is_width(width.into()) && op.has_types(args, results)
            }
            (Op::Warp { op: SubGroupOp::Lane, .. }, [], [I32])
            | (Op::Warp { op: SubGroupOp::Ballot, .. }, [Bool, I32], [I32]) => true,
            (&Op::Warp { op, width }, [args @ .., I32], results) => {
                is_width(width.into()) && op.is_convergent() && op.has_types(args, results)
            }
            (&Op::Group { combine, .. }, &[a], &[r]) => a == r && combine.combines(a),
            (Op::Fault { .. }, args, []) => {
                (2..=10).contains(&args.len()) && args.iter().all(|&ty| ty == I64)
            }
            (Op::Print, [I64, I64], [I32]) => true,
            (Op::Print, [Ptr(Space::Constant), values @ ..], [I32]) => {
                values.iter().all(|&ty| PrintKind::of(ty).is_some())
            }
            (&Op::Enqueue(child), args, [I32]) => self
                .module
                .children
                .get(child as usize)
                .is_some_and(|child| enqueues(&child.signature, args)),
            (
                Op::Queue(QueueRequest::NewEvent | QueueRequest::GroupItems | QueueRequest::Scope),
                [],
                [I64],
            )
            | (Op::Queue(QueueRequest::Memory | QueueRequest::Record), [], [Ptr(Space::Global)])
            | (Op::Queue(QueueRequest::SetStatus), [I64, I32], [])
            | (Op::Queue(QueueRequest::Profile), [I64, Ptr(Space::Global)], []) => true,
            (Op::Range(_, 0..3) | Op::BufferSize(_), [], [I64])
            | (Op::Hardware(_, 0..3) | Op::Image(..), [], [I32]) => true,
            (
                Op::Argument(offset),
                [],
                &[ty @ (I32 | I64 | F32 | F64 | Ptr(Space::Global | Space::Constant))],
            ) => offset % ty.bytes() == 0,
            (Op::Binding(_), [], [Ptr(Space::Global | Space::Constant)])
            | (Op::Record(CheckMemory::Faults | CheckMemory::Shadow), [], [Ptr(Space::Global)])
            | (Op::Record(CheckMemory::SvmTable), [], [Ptr(Space::Constant)])
            | (Op::MayFault | Op::TargetHas(_), [], [Bool]) => true,
            (Op::Call(id), args, results) => {
                self.module.functions.get(id.index()).is_some_and(|callee| {
                    callee.params().iter().map(|&p| callee.ty(p)).eq(args.iter().copied())
                        && callee.results == results
                })
            }
            (Op::If(_), [Bool], _) => regions == 2,
            (Op::Switch { cases, .. }, &[ty], _) => {
                let mut seen = FxHashSet::default();
                let valid = |&(value, arm): &(u64, u32)| {
                    value <= ty.mask() && (arm as usize) < regions && seen.insert(value)
                };
                require!(
                    cases.iter().all(valid),
                    "a case is repeated, too large, or has no region"
                );
                ty.is_int()
            }
            (Op::Loop(_), args, _) => {
                regions == 1 && self.types_of(&inst.regions[0].params)[..] == *args
            }
            (Op::Block(_), [], _) => regions == 1,
            (&Op::Break(label), args, []) => {
                self.types_of(&self.construct(label)?.results)[..] == *args
            }
            (&Op::Continue(label), args, []) => {
                let construct = self.construct(label)?;
                require!(matches!(construct.op, Op::Loop(_)), "the label is no loop's");
                self.types_of(&construct.args)[..] == *args
            }
            (Op::Return, args, []) => self.function.results == args,
            _ => false,
        };
        let list =
            |types: &[Type]| types.iter().map(Type::to_string).collect::<Vec<_>>().join(", ");
        require!(fits, "cannot take ({}) and give ({}) here", list(&args), list(&results));
        Ok(())
    }
}

/// Returns whether `args` are valid operand types for an `enqueue` of this child.
fn enqueues(child: &super::Signature, args: &[Type]) -> bool {
    let Some(([range @ .., Type::I32, Type::Ptr(_)], captures)) =
        args.split_at_checked(operand::ARGUMENTS)
    else {
        return false;
    };
    let fits = |(param, &ty): (&super::KernelParam, &Type)| match param.kind {
        KernelParamKind::Local(_) => ty == Type::I64,
        KernelParamKind::Buffer(Space::Global, _) => {
            ty.space().is_some_and(|space| space != Space::Constant)
        }
        kind @ KernelParamKind::Value(_) => ty == kind.ty() && !ty.is_ptr(),
        kind => ty == kind.ty(),
    };
    range.iter().all(|&ty| ty == Type::I64)
        && child.params.len() == captures.len()
        && child.params.iter().zip(captures).all(fits)
        && child.required_group_size.is_none()
}

fn is_width(items: u32) -> bool {
    items.is_power_of_two() && items <= SubGroups::MAX_SIZE
}

fn is_kind(ty: Type, float: bool) -> bool {
    if float { ty.is_float() } else { ty.is_int() }
}

fn converts(conversion: Conversion, from: Type, to: Type) -> bool {
    use Conversion::*;
    match conversion {
        Truncate => from.is_int() && to.is_int() && to.bits() < from.bits(),
        ZeroExtend => {
            (from.is_int() || from == Type::Bool) && to.is_int() && to.bits() > from.bits()
        }
        SignExtend => from.is_int() && to.is_int() && to.bits() > from.bits(),
        FloatToSigned | FloatToUnsigned => from.is_float() && to.is_int(),
        SignedToFloat | UnsignedToFloat => from.is_int() && to.is_float(),
        FloatResize => from.is_float() && to.is_float() && from != to,
        FromHalf => (from, to) == (Type::I16, Type::F32),
        ToHalf => (from, to) == (Type::F32, Type::I16),
        Bits => from.is_float() && to == from.as_int() || to.is_float() && from == to.as_int(),
        PtrToInt => from.is_ptr() && to == Type::I64,
        IntToPtr => from == Type::I64 && to.is_ptr(),
        Space => {
            use super::Space::{Generic, Global, Local, Private};
            let spaces = from.space().zip(to.space());
            matches!(
                spaces,
                Some((Generic, Private | Local | Global) | (Private | Local | Global, Generic))
            )
        }
    }
}
