//! The typed syntax tree. Nodes are stored in flat tables, children before parents, so that
//! dropping a deep tree needs no recursion.

use smallvec::{SmallVec, smallvec};

use super::source::SourceSpan;
use super::symbol::SymbolId;
use super::types::{CType, QualifiedType, SignatureId, TypeTable};
use crate::builtins::Overload;
use crate::front::structurize::LabelId;
use crate::ir::{Binary, Compare, Inlining, Op, Unary};

/// The tree of all the files that are linked together.
#[derive(Default)]
pub struct TypedAst {
    pub types: TypeTable,
    pub exprs: Vec<Expr>,
    pub stmts: Vec<Stmt>,
    pub variables: Vec<VariableDecl>,
    pub functions: Vec<FunctionDecl>,
    pub label_count: u32,
    /// The variables that the host can read and write, each with its qualified name.
    pub exported: Vec<(String, VariableId)>,
}

macro_rules! tables {
    ($($id:ident $table:ident $node:ident,)*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub struct $id(pub u32);

        impl std::ops::Index<$id> for TypedAst {
            type Output = $node;

            fn index(&self, id: $id) -> &$node {
                &self.$table[id.0 as usize]
            }
        }

        impl std::ops::IndexMut<$id> for TypedAst {
            fn index_mut(&mut self, id: $id) -> &mut $node {
                &mut self.$table[id.0 as usize]
            }
        }

        impl $node {
            pub fn add_to(self, program: &mut TypedAst) -> $id {
                program.$table.push(self);
                $id(program.$table.len() as u32 - 1)
            }
        }
    )*};
}
tables! {
    ExprId exprs Expr,
    StmtId stmts Stmt,
    VariableId variables VariableDecl,
    FunctionId functions FunctionDecl,
}

/// Whether other files can refer to a function or variable.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Linkage {
    Internal,
    /// Visible to other files, which may have definitions of their own.
    Inline,
    External,
}

pub struct FunctionDecl {
    pub name: SymbolId,
    pub span: SourceSpan,
    /// The index of the function's file among the linked files.
    pub unit: usize,
    pub linkage: Linkage,
    /// The attributes that the host can query, other than the required group size.
    pub hints: Vec<String>,
    pub signature: SignatureId,
    /// The parameters. A block's first parameter points to its captures.
    pub params: Vec<VariableId>,
    pub body: Option<StmtId>,
    /// For the prototype of a built-in function, a call of that function. It becomes the body
    /// unless some file defines another.
    pub builtin_body: Option<StmtId>,
    pub is_kernel: bool,
    pub inlining: Inlining,
    pub group_size: Option<[u32; 3]>,
    pub sub_group_size: Option<u32>,
    /// The most work-items in a group, as `__launch_bounds__` promises.
    pub max_group_items: Option<u32>,
    pub is_overloadable: bool,
    /// The previously declared function of the same name.
    pub earlier_overload: Option<FunctionId>,
}

pub struct VariableDecl {
    pub name: SymbolId,
    pub span: SourceSpan,
    pub ty: QualifiedType,
    pub linkage: Linkage,
    /// The function that the variable is private to; `None` for constant, global and local
    /// variables.
    pub owner: Option<FunctionId>,
    /// Whether anything writes to the variable or takes its address.
    pub is_mutable: bool,
    pub initializer: Option<Initializer>,
    /// The initial contents of a variable with no owner, once it is defined.
    pub data: Option<StaticData>,
    /// The value of a read-only scalar, if it is a known constant.
    pub constant: Option<u128>,
}

#[derive(Clone, Default)]
pub struct Initializer {
    /// Constant bytes that `parts` are written over. Only a variable with no owner has any; they
    /// spare a long table from needing tree nodes.
    pub bytes: Vec<u8>,
    /// The values, each with its byte offset. A later value overrides an earlier one.
    pub parts: Vec<(u64, ExprId)>,
    /// Whether `parts` leave some bytes out, which are then zero.
    pub has_gaps: bool,
}

/// The initial contents of a variable in constant or global memory.
#[derive(Clone, Default)]
pub struct StaticData {
    /// The leading bytes of the variable. The remaining bytes are zero.
    pub bytes: Vec<u8>,
    /// The relocations: for each offset that holds an address, the variable that the address is
    /// relative to.
    pub bases: std::collections::BTreeMap<u64, VariableId>,
}

pub struct Expr {
    pub kind: ExprKind,
    /// The type. An rvalue has no qualifiers, and an lvalue has an address space.
    pub ty: QualifiedType,
    pub span: SourceSpan,
    /// A rough count of the instructions needed, or [`Expr::MAY_FAULT`] or [`Expr::HAS_EFFECTS`].
    pub cost: u8,
    /// The height of the expression's tree.
    pub depth: u32,
}

impl Expr {
    /// The cost of an expression that must not be evaluated speculatively.
    pub const MAY_FAULT: u8 = 254;
    /// The cost of an expression with side effects.
    pub const HAS_EFFECTS: u8 = 255;

    pub fn is_lvalue(&self) -> bool {
        self.ty.space.is_some()
    }
}

pub enum ExprKind {
    Variable(VariableId),
    /// An lvalue that initialises a variable without a declaration, and then refers to it.
    Temporary(VariableId),
    Deref(ExprId),
    /// A member or element: the lvalue at offset `bytes` within `whole`. `align` divides `bytes`.
    Part {
        whole: ExprId,
        bytes: ExprId,
        align: u32,
    },
    /// A block's copy of a variable.
    Captured(ExprId, SymbolId),
    /// Selected lanes of a vector lvalue or rvalue. The fourth lane of a vector of three has no
    /// storage.
    Swizzle(ExprId, [u8; 16]),

    /// A scalar or pointer constant, as its bits.
    Constant(u64),
    /// A constant of 128 bits, as its low and its high word.
    WideConstant([u64; 2]),
    /// An aggregate of zeros, in an initializer.
    Zeros,
    /// The value that an lvalue holds.
    Read(ExprId),
    Address(ExprId),
    /// A conversion: lane by lane between numbers, between pointers, between a pointer and a
    /// `long`, or to `void`.
    Convert(ExprId),
    Splat(ExprId),
    /// A vector that concatenates the lanes of several values.
    Vector(Box<[ExprId]>),
    /// An operation on each lane. Only the first [`Operation::arity`] operands count.
    Apply(Operation, [ExprId; 3]),
    /// A branch on the first operand, for `?:`, `&&` and `||`.
    Conditional([ExprId; 3]),
    Assign {
        lvalue: ExprId,
        value: ExprId,
    },
    /// A compound assignment or increment, whose `value` is computed from [`ExprKind::Previous`].
    Update {
        lvalue: ExprId,
        value: ExprId,
        gives_previous: bool,
    },
    /// The old value of the lvalue of the enclosing [`ExprKind::Update`].
    Previous,
    Comma([ExprId; 2]),
    Call(FunctionId, Box<[ExprId]>),
    Builtin(Box<Overload>, Box<[ExprId]>),
    /// GNU C's statement expression.
    Statements {
        body: StmtId,
        result: Option<ExprId>,
    },
    /// A call of `printf`, whose arguments have the types that the IR prints.
    Print(Box<[ExprId]>),
    /// A device-side enqueue. The operands are the queue, the count and list of events to wait for,
    /// and a pointer for the new event. Unless it is a marker, the range, the block and the sizes
    /// of the block's local memory follow.
    Enqueue(Box<[ExprId]>),
    /// CUDA's `<<< >>>`. The operands are the library's `__Launch`, and then the kernel's arguments.
    Launch(FunctionId, Box<[ExprId]>),
    /// The most work-items in a group of a child.
    ChildGroupItems,
    /// The size of a child's sub-groups.
    ChildSubGroupSize,
    /// The number of sub-groups in a group of the given child range.
    ChildSubGroups(ExprId),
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
            Variable(_) | Temporary(_) | Constant(_) | WideConstant(_) | Zeros | Previous => {
                &[][..]
            }
            Deref(a)
            | Captured(a, _)
            | Swizzle(a, _)
            | Read(a)
            | Address(a)
            | Convert(a)
            | Splat(a) => &[*a],
            Part { whole: a, bytes: b, .. }
            | Assign { lvalue: a, value: b }
            | Update { lvalue: a, value: b, .. } => &[*a, *b],
            Vector(all) | Call(_, all) | Builtin(_, all) | Print(all) | Enqueue(all) => all,
            Launch(_, all) => all,
            Apply(operation, all) => &all[..operation.arity()],
            Conditional(all) => all,
            Comma(all) => all,
            Statements { result, .. } => result.as_slice(),
            ChildSubGroups(range) => std::slice::from_ref(range),
            ChildGroupItems | ChildSubGroupSize => &[],
        };
        for &operand in operands {
            visit(operand);
        }
    }
}

pub struct Stmt {
    pub kind: StmtKind,
    pub span: SourceSpan,
    /// The index of the first nested statement. All statements from there up to this one are nested
    /// in it or in its expressions.
    pub first: u32,
    /// Whether a jump from outside leads to or into the statement.
    pub is_entered: bool,
}

pub enum StmtKind {
    Expr(ExprId),
    Declare(VariableId),
    Block(Vec<StmtId>),
    /// An `if` with all its `else if` arms.
    If {
        arms: SmallVec<[(ExprId, StmtId); 1]>,
        otherwise: Option<StmtId>,
    },
    Loop(LoopStmt),
    Switch(Box<Switch>),
    /// A label, which is a statement of its own within a block.
    Label(LabelId),
    Case(LabelId),
    /// A `goto`, `break` or `continue`.
    Goto(LabelId),
    Return(Option<ExprId>),
}

pub struct LoopStmt {
    pub test_before: Option<ExprId>,
    pub body: StmtId,
    /// The target of `continue`, if the loop has any.
    pub next: Option<LabelId>,
    pub step: Option<ExprId>,
    pub test_after: Option<ExprId>,
    pub exit: LabelId,
    pub unrolling: crate::ir::Unrolling,
}

pub struct Switch {
    pub selector: ExprId,
    /// The body, which is always a [`StmtKind::Block`].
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
            Self::Loop(LoopStmt { body, .. }) => smallvec![*body],
            Self::Switch(switch) => smallvec![switch.body],
            _ => SmallVec::new(),
        }
    }
}

impl TypedAst {
    pub fn ty(&self, expr: ExprId) -> CType {
        self[expr].ty.ty
    }

    /// Returns the bits of a folded constant of any width.
    pub fn constant_bits(&self, expr: ExprId) -> Option<u128> {
        match self[expr].kind {
            ExprKind::WideConstant(words) => Some(crate::ir::int128::join(words)),
            _ => self.as_constant(expr).map(u128::from),
        }
    }

    /// Returns the bits of an expression that is a folded constant of up to 64 bits.
    pub fn as_constant(&self, expr: ExprId) -> Option<u64> {
        match self[expr].kind {
            ExprKind::Constant(bits) => Some(bits),
            _ => None,
        }
    }
}
