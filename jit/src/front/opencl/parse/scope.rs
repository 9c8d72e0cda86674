//! Scopes and name lookup.

use super::Parser;
use crate::builtins::{self, Scalar};
use crate::front::opencl::ast::{FunctionId, VariableId};
use crate::front::opencl::context::Result;
use crate::front::opencl::symbol::Symbol;
use crate::front::opencl::token::Token;
use crate::front::opencl::types::{Qualified, Ty};

/// The entity that an identifier refers to.
#[derive(Clone, Copy)]
pub enum Meaning {
    /// The name has not been looked up among the predeclared names yet.
    Unasked,
    Undeclared,
    /// A declaration with an error may have declared the name, so its uses fail without further
    /// errors.
    Excused,
    Variable(VariableId),
    /// A function, by its latest overload.
    Function(FunctionId),
    Type(Qualified),
    /// An unsupported type, with the name of the feature that it belongs to.
    MissingType(&'static str),
    Enumerator(u64, Scalar),
    Tag(Ty),
}

#[derive(Clone, Copy)]
pub enum Namespace {
    Ordinary,
    Tags,
}

#[derive(Clone, Copy)]
struct Binding {
    meaning: Meaning,
    /// The depth of the scope: 0 for predeclared names, and 1 for program scope.
    depth: u32,
}

pub struct Scopes {
    /// The current bindings, indexed by symbol and namespace.
    bindings: Vec<[Binding; 2]>,
    /// The outer bindings that the open scopes shadow, to restore when each closes.
    hidden: Vec<(Symbol, Namespace, Binding)>,
    depth: u32,
}

impl Scopes {
    pub fn new(symbols: usize) -> Self {
        Self {
            bindings: vec![[Binding { meaning: Meaning::Unasked, depth: 0 }; 2]; symbols],
            hidden: Vec::new(),
            depth: 1,
        }
    }

    fn binding(&mut self, name: Symbol, namespace: Namespace) -> &mut Binding {
        &mut self.bindings[name.index()][namespace as usize]
    }

    pub fn bind(&mut self, name: Symbol, namespace: Namespace, meaning: Meaning) {
        let binding = Binding { meaning, depth: self.depth };
        let hidden = std::mem::replace(self.binding(name, namespace), binding);
        if self.depth > 1 {
            self.hidden.push((name, namespace, hidden));
        }
    }

    /// Binds a name at program scope, from within an inner scope.
    pub fn bind_for_good(&mut self, name: Symbol, meaning: Meaning) {
        match self.binding(name, Namespace::Ordinary) {
            binding @ Binding { depth: 0, .. } => *binding = Binding { meaning, depth: 1 },
            _ => self.bind(name, Namespace::Ordinary, meaning),
        }
    }

    /// Looks up a name in the innermost scope only.
    pub fn innermost(&mut self, name: Symbol, namespace: Namespace) -> Option<Meaning> {
        let binding = *self.binding(name, namespace);
        (binding.depth == self.depth && !matches!(binding.meaning, Meaning::Excused))
            .then_some(binding.meaning)
    }

    pub fn tag(&mut self, name: Symbol) -> Meaning {
        self.binding(name, Namespace::Tags).meaning
    }
}

impl Parser<'_> {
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

    pub(super) fn meaning(&mut self, name: Symbol) -> Meaning {
        let binding = self.scopes.binding(name, Namespace::Ordinary);
        if let Meaning::Unasked = binding.meaning {
            binding.meaning = predeclared(&self.cx.name(name), self.cx.options.is_version_2());
        }
        binding.meaning
    }

    /// Binds a name in the innermost scope, or reports that it is already declared there.
    pub(super) fn declare(&mut self, name: Token, meaning: Meaning) -> Result<()> {
        let Some(earlier) = self.scopes.innermost(name.symbol, Namespace::Ordinary) else {
            self.scopes.bind(name.symbol, Namespace::Ordinary, meaning);
            return Ok(());
        };
        let outcome = self.fail_at(name, "{} is already declared in this scope");
        match earlier {
            Meaning::Variable(id) => {
                Err(self.cx.note(self.program[id].span, "it was declared here"))
            }
            Meaning::Function(id) => {
                Err(self.cx.note(self.program[id].span, "it was declared here"))
            }
            _ => outcome,
        }
    }

    /// Suppresses later errors about a name that is not declared.
    pub(super) fn excuse(&mut self, name: Symbol) {
        if matches!(self.meaning(name), Meaning::Undeclared)
            && !builtins::exists(&self.cx.name(name))
        {
            self.scopes.bind(name, Namespace::Ordinary, Meaning::Excused);
        }
    }
}

fn predeclared(name: &str, is_version_2: bool) -> Meaning {
    let scalar = |scalar| Meaning::Type(Ty::scalar(scalar).into());
    if let Some((element, lanes)) = builtins::numbers_named(name) {
        return Meaning::Type(Ty::Numbers(element, lanes).into());
    }
    let enumerator = |value| Meaning::Enumerator(value, Scalar::Int);
    match name {
        "event_t" => scalar(Scalar::Ulong),
        "cl_mem_fence_flags" => scalar(Scalar::Uint),
        "sampler_t" => Meaning::MissingType("images"),
        _ if ["image1d_", "image2d_", "image3d_"].iter().any(|stem| name.starts_with(stem))
            && name.ends_with("_t") =>
        {
            Meaning::MissingType("images")
        }
        _ if !is_version_2 => Meaning::Undeclared,
        "reserve_id_t" => Meaning::MissingType("pipes"),
        "queue_t" | "clk_event_t" => scalar(Scalar::Ulong),
        "ndrange_t" => Meaning::Type(super::enqueue::RANGE.into()),
        "kernel_enqueue_flags_t" | "clk_profiling_info" => scalar(Scalar::Int),
        "atomic_flag" | "memory_order" | "memory_scope" => scalar(Scalar::Int),
        "memory_order_relaxed" | "memory_scope_work_item" => enumerator(0),
        "memory_scope_work_group" => enumerator(1),
        "memory_order_acquire" | "memory_scope_device" => enumerator(2),
        "memory_order_release" | "memory_scope_all_svm_devices" | "memory_scope_all_devices" => {
            enumerator(3)
        }
        "memory_order_acq_rel" | "memory_scope_sub_group" => enumerator(4),
        "memory_order_seq_cst" => enumerator(5),
        _ => match name.strip_prefix("atomic_").and_then(builtins::numbers_named) {
            Some((element, 1)) if element.bytes() >= 4 => scalar(element),
            _ => Meaning::Undeclared,
        },
    }
}
