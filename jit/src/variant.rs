//! Variants: code that is specialised for some launches, and faster than the general code.

use petrary_target::forms::CpuForm;
use petrary_target::image::ImageField;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use smallvec::smallvec;

use crate::analysis::bounds::{self, Interval, ValueFacts};
use crate::analysis::definitions::{Definition, Definitions};
use crate::analysis::pointers::{self, Pointers, Root};
use crate::diagnostic::Diagnostic;
use crate::ir::{
    Binary, Builder, FuncId, Function, KernelParamKind, Module, Op, RangeQuery, Space, Type, Value,
};
use crate::passes::{align, clean_up, proved, specialise};

/// The facts that a variant's code may rely on. The default, with none, is the general code. Any
/// other variant is for one kernel, which has no children unless the variant only uses SVM.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Variant {
    pub dispatch: Option<OneDispatch>,
    /// Whether each group is one row of work-items. It spares a kernel with
    /// [flat groups](petrary_target::layout::Layout::flat_groups) the divisions that give its ids.
    #[serde(default)]
    pub has_one_row: bool,
    /// Whether no buffer that the kernel writes overlaps another.
    pub is_apart: bool,
    /// Whether all buffers start at multiples of [`ALIGN`].
    pub is_aligned: bool,
    /// On `cpu`, how the lanes are filled, if not as in the general code.
    pub form: Option<CpuForm>,
    /// The size of the program's groups, if the form merges them. It divides the range.
    pub merged_group: Option<[u32; 3]>,
    /// Whether the launch has shared virtual memory, and the [table](petrary_target::svm) of it.
    /// Such code has no proofs.
    pub uses_svm: bool,
    /// The proofs from a [`Prover`], or none.
    pub proofs: Vec<ValueFacts>,
    /// The formats of the images, and the modes of the samplers.
    pub images: Vec<ImageFact>,
}

/// The fact that an image parameter has the format with this code, or a sampler parameter the code
/// itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ImageFact {
    pub param: u32,
    pub code: u32,
}

/// The alignment that [`Variant::is_aligned`] promises.
pub const ALIGN: u32 = align::MAX_ALIGN;

/// The fact that a launch is a single dispatch, whose ids start at zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OneDispatch {
    pub group: [u32; 3],
    /// Whether the group size divides the range. If not, the kernel is
    /// [guarded](petrary_target::layout::Layout::guarded).
    pub has_whole_groups: bool,
}

/// The integers of a launch that proofs may depend on.
pub trait LaunchIntegers {
    fn offset(&self) -> [u64; 3];
    fn size(&self) -> [u64; 3];
    fn group(&self) -> [u32; 3];
    /// Returns the size of a buffer or of local memory.
    fn buffer_bytes(&self, param: u32) -> u64;
    /// Returns the bytes of an argument that is passed by value.
    fn value(&self, param: u32) -> &[u8];
}

/// The part of a launch that gives a value of the kernel.
#[derive(Clone, Copy)]
enum ProofInput {
    Range(RangeQuery, u8),
    BufferSize(u32),
    Bytes { param: u32, offset: usize },
}

/// Finds which of a kernel's checks cannot fail in a launch, and which of its indices fit 32 bits.
pub struct Prover {
    function: Function,
    definitions: Definitions,
    inputs: Vec<(Value, ProofInput)>,
    wanted: Vec<ValueFacts>,
}

/// The intervals of a launch's inputs, which are all that its proofs depend on.
#[derive(PartialEq)]
pub struct Premises(smallvec::SmallVec<[(Value, Interval); 12]>);

impl Prover {
    /// Returns the prover for the only kernel of a module that has been through the first stage of
    /// compilation.
    pub(crate) fn for_optimised(mut module: Module) -> Self {
        let kernel = module.kernels.swap_remove(0);
        let function = module.functions.swap_remove(kernel.function.index());
        let definitions = Definitions::of(&function);
        let by_value = |value| {
            let param = function.params().iter().position(|&param| param == value)?;
            matches!(kernel.signature.params[param].kind, KernelParamKind::Value(_))
                .then_some(param as u32)
        };
        let scalars = function.params().iter().filter_map(|&value| {
            Some((value, ProofInput::Bytes { param: by_value(value)?, offset: 0 }))
        });
        let mut inputs: Vec<_> = scalars.collect();
        function.body.walk(&mut |inst| {
            let input = match inst.op {
                Op::Range(range, dimension) => Some(ProofInput::Range(range, dimension)),
                Op::BufferSize(param) => Some(ProofInput::BufferSize(param)),
                Op::Load(_) => {
                    let param_and_offset = match definitions.get(inst.args[0]) {
                        Some(&Definition { op: Op::Offset, args: [base, offset, _] }) => {
                            by_value(base).zip(function.as_constant(offset))
                        }
                        _ => by_value(inst.args[0]).zip(Some(0)),
                    };
                    param_and_offset
                        .map(|(param, offset)| ProofInput::Bytes { param, offset: offset as usize })
                }
                _ => None,
            };
            inputs.extend(input.map(|input| (inst.result(), input)));
        });
        // Irrelevant inputs are dropped, or a time step's number would force new proofs for every
        // launch.
        let wanted = proved::useful_facts(&function, &definitions);
        let is_relevant = proved::relevant_values(&function, &wanted);
        inputs.retain(|&(value, _)| function.ty(value).is_int() && is_relevant[value.index()]);
        Self { wanted, function, definitions, inputs }
    }

    /// Returns for each value the facts that would be useful. All proofs are a subset of these.
    pub fn wanted(&self) -> &[ValueFacts] {
        &self.wanted
    }

    /// Returns the premises of a launch, which must have at least one work-item.
    pub fn premises(&self, launch: &impl LaunchIntegers) -> Premises {
        let interval = |&(value, input): &(Value, ProofInput)| {
            let interval = match input {
                ProofInput::Range(range, dimension) => range_of(launch, range, dimension.into()),
                ProofInput::BufferSize(param) => Interval::exactly(launch.buffer_bytes(param)),
                ProofInput::Bytes { param, offset } => {
                    let bytes = launch
                        .value(param)
                        .get(offset..)?
                        .get(..self.function.ty(value).bytes() as usize)?;
                    Interval::exactly(
                        bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)),
                    )
                }
            };
            Some((value, interval))
        };
        Premises(self.inputs.iter().filter_map(interval).collect())
    }

    /// Returns for each value the useful facts that follow from the premises.
    pub fn proofs(&self, premises: &Premises) -> Vec<ValueFacts> {
        let mut facts = bounds::facts(&self.function, &self.definitions, &premises.0);
        for (facts, wanted) in facts.iter_mut().zip(&self.wanted) {
            *facts &= wanted;
        }
        facts
    }
}

/// Returns the interval of a range query's results in dimension `d`.
fn range_of(launch: &impl LaunchIntegers, range: RangeQuery, d: usize) -> Interval {
    let offset = i128::from(launch.offset()[d]);
    let size = i128::from(launch.size()[d]);
    let group = i128::from(launch.group()[d]);
    let (low, high) = match range {
        RangeQuery::GlobalId => (offset, offset + size - 1),
        RangeQuery::LocalId => (0, group - 1),
        RangeQuery::GroupId => (0, (size - 1) / group),
        RangeQuery::GlobalSize => (size, size),
        RangeQuery::LocalSize => ((size - 1) % group + 1, group),
        RangeQuery::EnqueuedLocalSize => (group, group),
        RangeQuery::GroupCount => ((size - 1) / group + 1, (size - 1) / group + 1),
        RangeQuery::GlobalOffset => (offset, offset),
        RangeQuery::Dimensions => (1, 3),
    };
    Interval::between(low, high)
}

impl Variant {
    /// Returns the variant that assumes nothing, for launches with shared virtual memory or without.
    pub fn general(uses_svm: bool) -> Self {
        Self { uses_svm, ..Self::default() }
    }

    /// Refuses to specialise anything but one kernel without children.
    pub(crate) fn validate(&self, module: &Module) -> Result<(), Diagnostic> {
        let is_general = *self == Self::general(self.uses_svm);
        if !is_general && (module.kernels.len() != 1 || !module.children.is_empty()) {
            return Err(Diagnostic::error(
                "a kernel that enqueues children has only its general code",
            ));
        }
        Ok(())
    }

    /// Returns whether the two variants differ in nothing but their proofs.
    pub fn is_of_kind(&self, other: &Self) -> bool {
        let kind = |it: &Self| {
            (it.dispatch, it.has_one_row, it.is_apart, it.is_aligned, it.form, it.merged_group)
        };
        kind(self) == kind(other) && self.images == other.images && self.uses_svm == other.uses_svm
    }

    /// Returns whether a variant of this kind with these proofs would equal the general code.
    pub fn gains_nothing_with(&self, proofs: &[ValueFacts]) -> bool {
        self.is_of_kind(&Self::general(self.uses_svm)) && proofs.iter().all(|&facts| facts == 0)
    }

    /// Returns whether `proofs` include all of this variant's, so that its code can serve that
    /// launch.
    pub fn follows_from(&self, proofs: &[ValueFacts]) -> bool {
        self.proofs.len() <= proofs.len()
            && self.proofs.iter().zip(proofs).all(|(needed, found)| needed & !found == 0)
    }

    /// Applies the proofs, and replaces the range queries that the variant fixes with constants.
    pub(crate) fn fold_into(&self, module: &mut Module) {
        let entry = module.kernels[0].function.index();
        if !self.proofs.is_empty() {
            proved::apply(&mut module.functions[entry], &self.proofs);
        }
        if self.merged_group.is_some() {
            module.kernels[0].signature.required_group_size = None;
        }
        for (index, function) in module.functions.iter_mut().enumerate() {
            let mut has_changed = index == entry && !self.proofs.is_empty();
            if let Some(group) = self.merged_group {
                compute_groups(function, group);
                has_changed = true;
            }
            if let Some(OneDispatch { group, .. }) = self.dispatch {
                Builder::rewrite(function, &mut |b, inst| {
                    let known = match inst.op {
                        Op::Range(RangeQuery::LocalSize | RangeQuery::EnqueuedLocalSize, d) => {
                            group[usize::from(d)]
                        }
                        Op::Range(RangeQuery::GlobalOffset, _) => 0,
                        _ => return None,
                    };
                    has_changed = true;
                    Some(smallvec![b.constant(Type::I64, known.into())])
                });
            }
            if has_changed {
                clean_up(function, &module.variables);
            }
        }
    }

    /// Makes constants of the images' formats and the samplers, in the kernel and in the functions
    /// that it passes them to.
    pub(crate) fn fold_images(&self, module: &mut Module) -> Result<(), Diagnostic> {
        if self.images.is_empty() {
            return Ok(());
        }
        let kernel = &module.kernels[0];
        let function = &module[kernel.function];
        let code_of = |param| {
            let fact = self.images.iter().find(|fact| fact.param == param)?;
            Some(u64::from(fact.code))
        };
        let mut known = specialise::KnownValues::default();
        for ((index, &value), param) in (0..).zip(function.params()).zip(&kernel.signature.params) {
            if param.kind == KernelParamKind::SAMPLER {
                known.extend(code_of(index).map(|code| (value, code)));
            }
        }
        function.body.walk(&mut |inst| {
            if let Op::Image(index, ImageField::Format) = inst.op {
                known.extend(code_of(index).map(|code| (inst.result(), code)));
            }
        });
        specialise::run(module, &known)
    }

    /// Folds the comparisons that the group size decides, such as those with which a block's group
    /// zeroes its local memory. It runs after unrolling.
    pub(crate) fn fold_by_local_ids(&self, module: &mut Module) {
        let Some(OneDispatch { group, .. }) = self.dispatch else { return };
        if module.variables.iter().all(|variable| variable.space != Space::Local) {
            return;
        }
        let function = &mut module.functions[module.kernels[0].function.index()];
        let mut ids = Vec::new();
        function.body.walk(&mut |inst| {
            if let Op::Range(RangeQuery::LocalId, d) = inst.op {
                ids.push((
                    inst.result(),
                    Interval::between(0, i128::from(group[usize::from(d)]) - 1),
                ));
            }
        });
        let mut facts = bounds::facts(function, &Definitions::of(function), &ids);
        for facts in &mut facts {
            *facts &= bounds::TRUE | bounds::FALSE;
        }
        if facts.iter().any(|&facts| facts != 0) {
            proved::apply(function, &facts);
            clean_up(function, &module.variables);
        }
    }

    /// Raises the alignment of accesses, and marks loads from unwritten buffers and variables as
    /// unchanging. It runs after unrolling.
    pub(crate) fn mark_accesses(&self, module: &mut Module) {
        let kernel = &module.kernels[0];
        let entry = kernel.function;
        let params = module[kernel.function].params().iter().zip(&kernel.signature.params);
        let buffers = params.filter(|(_, param)| {
            self.is_aligned && matches!(param.kind, KernelParamKind::Buffer(..))
        });
        let aligned: Vec<_> = buffers.map(|(&pointer, _)| pointer).collect();
        let pointers = self.is_apart.then(|| Pointers::of(module));
        let written = pointers.as_ref().map(|pointers| written(module, pointers));
        for (id, function) in (0..).map(FuncId).zip(&mut module.functions) {
            align::run(function, &module.variables, if id == entry { &aligned } else { &[] });
            let (Some(pointers), Some(written)) = (&pointers, &written) else { continue };
            // The kernel writes through a pointer from memory or from an integer, which may point
            // anywhere.
            if written.contains(&(Root::Escaped, Space::Global)) {
                continue;
            }
            function.body.walk_mut(&mut |inst| {
                if let Op::Load(access) = &mut inst.op {
                    let is_unchanging = |target: &pointers::PointerTarget| {
                        matches!(target, (Root::Param(..) | Root::Variable(_), Space::Global))
                            && !written.contains(target)
                    };
                    let targets = pointers.targets(id, inst.args[0]);
                    access.unchanging |= !access.volatile
                        && !targets.is_empty()
                        && targets.iter().all(is_unchanging);
                }
            });
        }
    }
}

/// Computes all that a function asks about its groups from the global ids, so that the groups which
/// run it can have any size.
fn compute_groups(function: &mut Function, group: [u32; 3]) {
    Builder::rewrite(function, &mut |b, inst| {
        let Op::Range(query, d) = inst.op else { return None };
        let size = b.constant(Type::I64, group[usize::from(d)].into());
        let ask = |b: &mut Builder, query| b.value(Op::Range(query, d), &[], Type::I64);
        Some(smallvec![match query {
            RangeQuery::LocalSize | RangeQuery::EnqueuedLocalSize => size,
            RangeQuery::GroupCount => {
                let items = ask(b, RangeQuery::GlobalSize);
                b.binary(Binary::UDiv, items, size)
            }
            RangeQuery::LocalId | RangeQuery::GroupId => {
                let id = ask(b, RangeQuery::GlobalId);
                let offset = ask(b, RangeQuery::GlobalOffset);
                let index = b.binary(Binary::Sub, id, offset);
                b.binary(
                    if query == RangeQuery::LocalId { Binary::URem } else { Binary::UDiv },
                    index,
                    size,
                )
            }
            _ => return None,
        }])
    });
}

/// Returns the objects that the module may write, or accesses atomically.
fn written(module: &Module, pointers: &Pointers) -> FxHashSet<pointers::PointerTarget> {
    let mut written = FxHashSet::default();
    for (id, function) in (0..).map(FuncId).zip(&module.functions) {
        function.body.walk(&mut |inst| {
            let is_atomic = matches!(inst.op, Op::Atomic { .. });
            for (&pointer, usage) in inst.args.iter().zip(inst.op.properties().memory) {
                if usage.writes || is_atomic {
                    written.extend(pointers.targets(id, pointer));
                }
            }
        });
    }
    written
}
