//! Scopes and name lookup.

use super::CParser;
use crate::builtins::{self, CScalar};
use crate::front::c::ast::{FunctionId, VariableId};
use crate::front::c::context::Result;
use crate::front::c::images;
use crate::front::c::symbol::SymbolId;
use crate::front::c::token::Token;
use crate::front::c::types::{CType, QualifiedType};

/// The entity that an identifier refers to.
#[derive(Clone, Copy)]
pub enum NameKind {
    /// The name has not been looked up among the predeclared names yet.
    Unresolved,
    Undeclared,
    /// A declaration with an error may have declared the name, so its uses fail without further
    /// errors.
    Poisoned,
    Variable(VariableId),
    /// A function, by its latest overload.
    Function(FunctionId),
    Type(QualifiedType),
    /// An unsupported type, with the name of the feature that it belongs to.
    MissingType(&'static str),
    Enumerator(u64, CScalar),
    Tag(CType),
}

#[derive(Clone, Copy)]
pub enum Namespace {
    Ordinary,
    Tags,
}

#[derive(Clone, Copy)]
struct NameBinding {
    meaning: NameKind,
    /// The depth of the scope: 0 for predeclared names, and 1 for program scope.
    depth: u32,
}

pub struct Scopes {
    /// The current bindings, indexed by symbol and namespace.
    bindings: Vec<[NameBinding; 2]>,
    /// The outer bindings that the open scopes shadow, to restore when each closes.
    hidden: Vec<(SymbolId, Namespace, NameBinding)>,
    depth: u32,
}

impl Scopes {
    pub fn new(symbols: usize) -> Self {
        Self {
            bindings: vec![[NameBinding { meaning: NameKind::Unresolved, depth: 0 }; 2]; symbols],
            hidden: Vec::new(),
            depth: 1,
        }
    }

    fn binding(&mut self, name: SymbolId, namespace: Namespace) -> &mut NameBinding {
        &mut self.bindings[name.index()][namespace as usize]
    }

    pub fn bind(&mut self, name: SymbolId, namespace: Namespace, meaning: NameKind) {
        let binding = NameBinding { meaning, depth: self.depth };
        let hidden = std::mem::replace(self.binding(name, namespace), binding);
        if self.depth > 1 {
            self.hidden.push((name, namespace, hidden));
        }
    }

    /// Binds a name at program scope, from within an inner scope.
    pub fn bind_at_program_scope(&mut self, name: SymbolId, meaning: NameKind) {
        match self.binding(name, Namespace::Ordinary) {
            binding @ NameBinding { depth: 0, .. } => *binding = NameBinding { meaning, depth: 1 },
            _ => self.bind(name, Namespace::Ordinary, meaning),
        }
    }

    /// Looks up a name in the innermost scope only.
    pub fn innermost(&mut self, name: SymbolId, namespace: Namespace) -> Option<NameKind> {
        let binding = *self.binding(name, namespace);
        (binding.depth == self.depth && !matches!(binding.meaning, NameKind::Poisoned))
            .then_some(binding.meaning)
    }

    pub fn tag(&mut self, name: SymbolId) -> NameKind {
        self.binding(name, Namespace::Tags).meaning
    }
}

impl CParser<'_> {
    pub(super) fn scoped<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        let count = self.scopes.hidden.len();
        let contracts = self.contracts;
        self.scopes.depth += 1;
        let result = read(self);
        self.scopes.depth -= 1;
        self.contracts = contracts;
        for (name, namespace, binding) in self.scopes.hidden.drain(count..).rev() {
            self.scopes.bindings[name.index()][namespace as usize] = binding;
        }
        result
    }

    pub(super) fn look_up(&mut self, name: SymbolId) -> NameKind {
        let binding = self.scopes.binding(name, Namespace::Ordinary);
        if let NameKind::Unresolved = binding.meaning {
            binding.meaning = predeclared(&self.cx.name(name), self.cx.options.is_version_2());
        }
        binding.meaning
    }

    /// Binds a name in the innermost scope, or reports that it is already declared there.
    pub(super) fn declare(&mut self, name: Token, meaning: NameKind) -> Result<()> {
        let Some(earlier) = self.scopes.innermost(name.symbol, Namespace::Ordinary) else {
            self.scopes.bind(name.symbol, Namespace::Ordinary, meaning);
            return Ok(());
        };
        let outcome = self.fail_at(name, "{} is already declared in this scope");
        match earlier {
            NameKind::Variable(id) => {
                Err(self.cx.note(self.program[id].span, "it was declared here"))
            }
            NameKind::Function(id) => {
                Err(self.cx.note(self.program[id].span, "it was declared here"))
            }
            _ => outcome,
        }
    }

    /// Suppresses later errors about a name that is not declared.
    pub(super) fn poison(&mut self, name: SymbolId) {
        if matches!(self.look_up(name), NameKind::Undeclared)
            && !builtins::exists(&self.cx.name(name))
        {
            self.scopes.bind(name, Namespace::Ordinary, NameKind::Poisoned);
        }
    }
}

/// Returns whether OpenCL C 2.0 has a type of this name.
pub fn is_type_of_version_2(name: &str) -> bool {
    matches!(predeclared(name, true), NameKind::Type(_))
}

fn predeclared(name: &str, is_version_2: bool) -> NameKind {
    let scalar = |scalar| NameKind::Type(CType::scalar(scalar).into());
    if let Some((element, lanes)) = builtins::parse_numeric_type(name) {
        return NameKind::Type(CType::Numbers(element, lanes).into());
    }
    let enumerator = |value| NameKind::Enumerator(value, CScalar::Int);
    match name {
        "__int128_t" => NameKind::Type(CType::Int128 { is_signed: true }.into()),
        "__uint128_t" => NameKind::Type(CType::Int128 { is_signed: false }.into()),
        "event_t" => scalar(CScalar::Ulong),
        "cl_mem_fence_flags" => scalar(CScalar::Uint),
        "sampler_t" => {
            let number = CType::scalar(CScalar::Uint).into();
            NameKind::Type(QualifiedType { is_sampler: true, ..number })
        }
        _ if let Some(ty) = images::named_type(name) => NameKind::Type(CType::Image(ty).into()),
        _ if name.starts_with("image2d_") && name.contains("_msaa_") => {
            NameKind::MissingType("multisampled images")
        }
        _ if !is_version_2 => NameKind::Undeclared,
        "queue_t" | "clk_event_t" | "reserve_id_t" => scalar(CScalar::Ulong),
        "ndrange_t" => NameKind::Type(super::enqueue::RANGE.into()),
        "kernel_enqueue_flags_t" | "clk_profiling_info" => scalar(CScalar::Int),
        "atomic_flag" | "memory_order" | "memory_scope" => scalar(CScalar::Int),
        "memory_order_relaxed" | "memory_scope_work_item" => enumerator(0),
        "memory_scope_work_group" => enumerator(1),
        "memory_order_acquire" | "memory_scope_device" => enumerator(2),
        "memory_order_release" | "memory_scope_all_svm_devices" | "memory_scope_all_devices" => {
            enumerator(3)
        }
        "memory_order_acq_rel" | "memory_scope_sub_group" => enumerator(4),
        "memory_order_seq_cst" => enumerator(5),
        _ => match name.strip_prefix("atomic_").and_then(builtins::parse_numeric_type) {
            Some((element, 1)) if element >= CScalar::Int => scalar(element),
            _ => NameKind::Undeclared,
        },
    }
}
