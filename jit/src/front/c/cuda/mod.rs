//! The parser of CUDA C, which builds the same typed tree as that of OpenCL C.
//!
//! It works in two steps. `index` notes the name and the tokens of each declaration, and knows no
//! types. Parsing then starts at the kernels, and goes to a declaration's tokens when its name is
//! first used. So host code costs little and does no harm, and what is not supported is an error
//! only where a kernel reaches it. The device library is CUDA C too, and is read in the same way.
//!
//! A template is its tokens. Each instance parses them again, in a scope that binds the template's
//! parameters. To deduce arguments, the parameters are bound to placeholders.
//!
//! The tree knows only C. A reference is a pointer there, a class is a struct, and constructors,
//! destructors and overloaded operators are calls. Every pointer is generic.

mod aggregate;
mod angles;
mod attribute;
mod bit_field;
mod body;
mod builtin;
mod call;
mod cast;
mod class;
mod cleanup;
mod conditional;
mod constant;
mod construct;
mod conversion;
mod convert;
mod cursor;
mod declarator;
mod deduce;
mod deduce_class;
mod definition;
mod entity;
mod enumeration;
mod evaluate;
mod expression;
mod function;
mod function_pointer;
mod index;
mod index_declarator;
mod initializer_list;
mod kernel;
mod lambda;
mod launch;
mod layout;
mod library;
mod loops;
mod member;
mod memberwise;
mod name;
mod named_result;
mod operand;
mod operator;
mod overload;
mod pack;
mod primary;
mod replay;
mod scope;
mod skip;
mod specialise;
mod specifier;
mod spelling;
mod statement;
mod static_variable;
mod template;
mod tokens;
mod types;
mod variable;

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use self::aggregate::ListElement;
use self::bit_field::BitField;
use self::call::OverloadSet;
use self::definition::Definitions;
use self::entity::{Caches, Entities, ScopeId};
use self::function_pointer::FunctionPointers;
use self::index::ProgramIndex;
use self::name::SpecialNames;
use self::operand::Operand;
use self::replay::{Limits, ParseContext};
use self::scope::ScopeKind;
use self::static_variable::StaticVariables;
use self::tokens::Pragmas;
use self::types::Types;
use super::ast::{ExprId, TypedAst, VariableId};
use super::context::{FrontContext, Result};
use super::parse::CParser;
use super::preprocess::Preprocessed;
use super::symbol::SymbolId;

struct CudaParser<'a> {
    /// Holds the tokens and the position among them, and builds the tree.
    c: CParser<'a>,
    /// For the index of each opening bracket, that of its closing one.
    closers: Vec<u32>,
    pragmas: Pragmas,
    /// The index of the first token of the library, which follows those of the program.
    library_start: usize,
    context: ParseContext,
    /// Whether the parser is at something that no kernel has asked for.
    may_be_host_code: bool,
    limits: Limits,
    special: SpecialNames,
    types: Types,
    entities: Entities,
    index: ProgramIndex,
    caches: Caches,
    definitions: Definitions,
    function_pointers: FunctionPointers,
    /// The elements of each [`TypeKind::BracedList`].
    braced_lists: Vec<Rc<[ListElement]>>,
    /// The functions of each [`TypeKind::Overloads`].
    overload_sets: Vec<OverloadSet>,
    /// For each `?:` that was built as a value though it is an lvalue: its test and its results.
    conditional_lvalues: FxHashMap<ExprId, (ExprId, [Operand; 2])>,
    /// The zeros that are spelled out. No other constant is a null pointer.
    literal_zeros: FxHashSet<ExprId>,
    /// For each value that is read from a bit-field: the unit that holds it, and the field.
    bit_fields: FxHashMap<ExprId, (Operand, BitField)>,
    /// For the value of an aggregate, the temporaries that its references are bound to.
    bound_temporaries: FxHashMap<ExprId, Vec<VariableId>>,
    statics: StaticVariables,
}

/// Parses a file and adds it to the program. The result is complete only if the context has no
/// errors afterwards.
pub fn run(cx: &mut FrontContext, input: Preprocessed, program: TypedAst) -> TypedAst {
    let special = SpecialNames::new(&mut cx.symbols);
    let limits = Limits::new(input.tokens.len());
    let no_input = Preprocessed { tokens: Vec::new(), pragmas: Vec::new() };
    let mut parser = CudaParser {
        c: CParser::new(cx, no_input, program),
        closers: Vec::new(),
        pragmas: Pragmas::default(),
        library_start: usize::MAX,
        context: ParseContext::new(ScopeId::GLOBAL),
        may_be_host_code: true,
        limits,
        special,
        types: Types::default(),
        entities: Entities::default(),
        index: ProgramIndex::default(),
        caches: Caches::default(),
        definitions: Definitions::default(),
        function_pointers: FunctionPointers::default(),
        braced_lists: Vec::new(),
        overload_sets: Vec::new(),
        conditional_lvalues: FxHashMap::default(),
        literal_zeros: FxHashSet::default(),
        bit_fields: FxHashMap::default(),
        bound_temporaries: FxHashMap::default(),
        statics: StaticVariables::default(),
    };
    // Any error is among the diagnostics.
    _ = parser.program(input);
    parser.c.program
}

impl CudaParser<'_> {
    fn program(&mut self, input: Preprocessed) -> Result<()> {
        self.new_scope(ScopeKind::Namespace(SymbolId::NONE), None);
        self.append_program(input)?;
        let end = self.c.tokens.len() - 1;
        let instances = self.append_instance_names()?;
        self.library_start = self.c.tokens.len();
        self.index_declarations(end)?;
        self.export_variables();
        for (at, scope) in std::mem::take(&mut self.index.assertions) {
            _ = self.lenient_static_assertion(at, scope);
        }
        self.may_be_host_code = false;
        self.add_kernels(&instances);
        self.define_reached_functions();
        self.export_variable_instances();
        Ok(())
    }
}
