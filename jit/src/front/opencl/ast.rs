//! The typed tree. Its nodes lie in tables, children before parents, so that no depth is too deep
//! to drop.

use smallvec::{SmallVec, smallvec};

use super::source::Span;
use super::symbol::Symbol;
use super::types::{Qualified, SignatureId, Ty, Types};
use crate::builtins::Overload;
use crate::ir::{Binary, Compare, Inlining, Op, Unary};

#[derive(Default)]
pub struct Program {
    pub types: Types,
    pub exprs: Vec<Expr>,
    pub stmts: Vec<Stmt>,
    pub variables: Vec<Variable>,
    pub functions: Vec<Function>,
    pub label_count: u32,
}

macro_rules! tables {
    ($($id:ident $table:ident $node:ident,)*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub struct $id(pub u32);

        impl std::ops::Index<$id> for Program {
            type Output = $node;

            fn index(&self, id: $id) -> &$node {
                &self.$table[id.0 as usize]
            }
        }

        impl std::ops::IndexMut<$id> for Program {
            fn index_mut(&mut self, id: $id) -> &mut $node {
                &mut self.$table[id.0 as usize]
            }
        }

        impl $node {
            pub fn add_to(self, program: &mut Program) -> $id {
                program.$table.push(self);
                $id(program.$table.len() as u32 - 1)
            }
        }
    )*};
}
tables! { ExprId exprs Expr, StmtId stmts Stmt, VariableId variables Variable, FunctionId functions Function, }

/// A place to jump to: a label, a case, or where a `break` or `continue` leads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LabelId(pub u32);

/// Whether other files can name something.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Linkage {
    Internal,
    /// They can, and may have definitions of their own.
    Inline,
    External,
}

pub struct Function {
    pub name: Symbol,
    pub span: Span,
    /// Its file, among those that are linked.
    pub unit: usize,
    pub linkage: Linkage,
    /// Those that a host can ask about, besides the group size.
    pub hints: Vec<String>,
    pub signature: SignatureId,
    /// A block's first is the pointer to its captures.
    pub params: Vec<VariableId>,
    pub body: Option<StmtId>,
    /// For the prototype of a built-in function: a call of that, which is the body unless some file
    /// has another.
    pub builtin_body: Option<StmtId>,
    pub is_kernel: bool,
    pub inlining: Inlining,
    pub group_size: Option<[u32; 3]>,
    pub is_overloadable: bool,
    /// The function of the same name that was declared before.
    pub earlier_overload: Option<FunctionId>,
}

pub struct Variable {
    pub name: Symbol,
    pub span: Span,
    pub ty: Qualified,
    pub linkage: Linkage,
    /// The function in whose calls it lives; `None` for constant, global and local variables.
    pub owner: Option<FunctionId>,
    /// Whether anything writes to it or takes its address.
    pub is_mutable: bool,
    pub initializer: Option<Initializer>,
    /// The contents of a variable with no owner, once it is defined.
    pub data: Option<Data>,
    /// The bits of a read-only scalar, if they are known.
    pub constant: Option<u64>,
}

#[derive(Default)]
pub struct Initializer {
    /// What comes before the parts. Only a variable with no owner has any, so that a long table
    /// takes no tree.
    pub bytes: Vec<u8>,
    /// Byte offsets and values. A later one overrides an earlier one.
    pub parts: Vec<(u64, ExprId)>,
    /// Whether the parts leave something out, which is then zero.
    pub has_gaps: bool,
}

#[derive(Clone, Default)]
pub struct Data {
    /// The rest is zero.
    pub bytes: Vec<u8>,
    /// By offset, the variables that the addresses there count from.
    pub bases: std::collections::BTreeMap<u64, VariableId>,
}

pub struct Expr {
    pub kind: ExprKind,
    /// A value has no qualifiers; a place has an address space.
    pub ty: Qualified,
    pub span: Span,
    /// Roughly how many instructions it takes; or [`Expr::MAY_FAULT`] or [`Expr::ACTS`].
    pub cost: u8,
    pub depth: u32,
}

impl Expr {
    pub const MAY_FAULT: u8 = 254;
    pub const ACTS: u8 = 255;

    pub fn is_place(&self) -> bool {
        self.ty.space.is_some()
    }
}

pub enum ExprKind {
    Variable(VariableId),
    /// Initialises a variable that has no declaration, and is its place.
    Temporary(VariableId),
    Deref(ExprId),
    /// The place `bytes` into another. `align` divides `bytes`.
    Part {
        whole: ExprId,
        bytes: ExprId,
        align: u32,
    },
    /// A block's copy of a variable.
    Captured(ExprId, Symbol),
    /// Lanes of a place or of a value. The fourth lane of a vector of three is nothing.
    Swizzle(ExprId, [u8; 16]),

    /// The bits of a scalar or a pointer.
    Constant(u64),
    /// An aggregate of zeros, in an initializer.
    Zeros,
    Read(ExprId),
    Address(ExprId),
    /// Lane by lane between numbers; between pointers; between a pointer and a `long`; or to
    /// `void`.
    Convert(ExprId),
    Splat(ExprId),
    /// The lanes of several values.
    Vector(Box<[ExprId]>),
    /// Lane by lane, on as many operands as the operation takes.
    Apply(Operation, [ExprId; 3]),
    /// Every `?:`, and `&&` and `||` too.
    Conditional([ExprId; 3]),
    Assign {
        place: ExprId,
        value: ExprId,
    },
    /// Assigns a value that is made from [`ExprKind::Previous`].
    Update {
        place: ExprId,
        value: ExprId,
        gives_previous: bool,
    },
    Previous,
    Comma([ExprId; 2]),
    Call(FunctionId, Box<[ExprId]>),
    Builtin(Box<Overload>, Box<[ExprId]>),
    Statements {
        body: StmtId,
        result: Option<ExprId>,
    },
    /// A call of `printf`, whose arguments have the types that the IR prints.
    Print(Box<[ExprId]>),
    /// The queue, the count and list of events to wait for, and the place for an event. Unless it
    /// is a marker, then the range, the block and the sizes of its local memory.
    Enqueue(Box<[ExprId]>),
    /// The work-items in a group of a child's range; without one, the most that there may be.
    GroupItems(Option<ExprId>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    Unary(Unary),
    Binary {
        op: Binary,
        no_wrap: bool,
    },
    Compare(Compare),
    /// Evaluates its operands in order, and compares the second with the first.
    CompareSwapped(Compare),
    Offset,
    MulAdd,
    /// Evaluates its operands in order, and adds the first to the product of the others.
    AddMul,
    Select,
}

impl Operation {
    pub fn arity(self) -> usize {
        match self {
            Self::Unary(_) => 1,
            Self::MulAdd | Self::AddMul | Self::Select => 3,
            _ => 2,
        }
    }

    pub fn op(self) -> Op {
        match self {
            Self::Unary(op) => Op::Unary(op),
            Self::Binary { op, no_wrap } => Op::Binary { op, no_wrap },
            Self::Compare(op) | Self::CompareSwapped(op) => Op::Compare(op),
            Self::Offset => Op::Offset,
            Self::MulAdd | Self::AddMul => Op::MulAdd,
            Self::Select => Op::Select,
        }
    }
}

impl ExprKind {
    pub fn for_each_operand(&self, mut visit: impl FnMut(ExprId)) {
        use ExprKind::*;
        let operands = match self {
            Variable(_) | Temporary(_) | Constant(_) | Zeros | Previous => &[][..],
            Deref(a)
            | Captured(a, _)
            | Swizzle(a, _)
            | Read(a)
            | Address(a)
            | Convert(a)
            | Splat(a) => &[*a],
            Part { whole: a, bytes: b, .. }
            | Assign { place: a, value: b }
            | Update { place: a, value: b, .. } => &[*a, *b],
            Vector(all) | Call(_, all) | Builtin(_, all) | Print(all) | Enqueue(all) => all,
            Apply(operation, all) => &all[..operation.arity()],
            Conditional(all) => all,
            Comma(all) => all,
            Statements { result: one, .. } | GroupItems(one) => one.as_slice(),
        };
        operands.iter().for_each(|&operand| visit(operand));
    }
}

pub struct Stmt {
    pub kind: StmtKind,
    pub span: Span,
    /// The statements within it, those in its expressions too, are the ones from here up to itself.
    pub first: u32,
    /// Whether a jump from outside leads to it or into it.
    pub is_entered: bool,
}

pub enum StmtKind {
    Expr(ExprId),
    Declare(VariableId),
    Block(Vec<StmtId>),
    /// A whole chain of `else if`s.
    If {
        arms: SmallVec<[(ExprId, StmtId); 1]>,
        otherwise: Option<StmtId>,
    },
    Loop(Loop),
    Switch(Box<Switch>),
    /// Labels stand on their own among the statements of a block.
    Label(LabelId),
    Case(LabelId),
    /// Also `break` and `continue`.
    Goto(LabelId),
    Return(Option<ExprId>),
}

pub struct Loop {
    pub test_before: Option<ExprId>,
    pub body: StmtId,
    /// Where `continue` leads, if there is one.
    pub next: Option<LabelId>,
    pub step: Option<ExprId>,
    pub test_after: Option<ExprId>,
    pub exit: LabelId,
}

pub struct Switch {
    pub selector: ExprId,
    /// A block.
    pub body: StmtId,
    pub cases: Vec<(u64, LabelId)>,
    pub default: Option<LabelId>,
    pub exit: LabelId,
}

impl StmtKind {
    pub fn children(&self) -> SmallVec<[StmtId; 4]> {
        match self {
            Self::Block(all) => all[..].into(),
            Self::If { arms, otherwise } => {
                arms.iter().map(|&(_, arm)| arm).chain(*otherwise).collect()
            }
            Self::Loop(Loop { body, .. }) => smallvec![*body],
            Self::Switch(switch) => smallvec![switch.body],
            _ => SmallVec::new(),
        }
    }
}

impl Program {
    pub fn ty(&self, expr: ExprId) -> Ty {
        self[expr].ty.ty
    }

    pub fn known(&self, expr: ExprId) -> Option<u64> {
        match self[expr].kind {
            ExprKind::Constant(bits) => Some(bits),
            _ => None,
        }
    }
}
