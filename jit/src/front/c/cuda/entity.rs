//! The things that names refer to, and the tables that hold them.

use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::class::Class;
use super::declarator::Parameter;
use super::function::CppFunction;
use super::name::Name;
use super::scope::Scope;
use super::skip::SkippedName;
use super::specialise::Template;
use super::template::TemplateParameter;
use super::types::{Arithmetic, ListId, ParameterId, TemplateArgument, Type};
use crate::front::c::ast::VariableId;
use crate::front::c::symbol::SymbolId;
use crate::front::c::token::Keyword;

/// The meaning of a name.
#[derive(Clone)]
pub enum Entity {
    Namespace(ScopeId),
    Type(Type),
    /// A template of a class, an alias or a variable.
    Template(TemplateId),
    Functions(Rc<[DeclarationId]>),
    Variable(Variable),
    /// A variable in the host's memory, of which device code can only ask the type.
    HostVariable(Type),
    /// An enumerator or a template's argument: its bits and its type.
    Constant(u128, Type),
    /// A data member of this class, with the same name.
    Field(ClassId),
    /// A member with the same name of a variable that is an anonymous union.
    UnionMember(Variable),
    Pack(Rc<[Entity]>),
    /// A template's parameter that is no type, while its argument is being deduced.
    Placeholder(ParameterId),
    /// A value that depends on placeholders.
    Dependent,
    /// A parameter pack while its arguments are being deduced, with what stands for each.
    PlaceholderPack(Rc<Entity>),
}

#[derive(Clone, Copy)]
pub struct Variable {
    pub id: VariableId,
    /// The declared type.
    pub ty: Type,
    /// Whether the tree's variable holds the object's address, as for a reference.
    pub is_indirect: bool,
}

/// The state of something that is worked out on first use.
#[derive(Clone, Default)]
pub enum Progress<T> {
    #[default]
    Pending,
    Started,
    Done(T),
    /// There was an error, and it has been reported.
    Failed,
}

/// The words among a declaration's specifiers that are no part of its type.
#[derive(Clone, Copy, Default)]
pub struct DeclarationFlags {
    pub is_typedef: bool,
    pub is_static: bool,
    pub is_extern: bool,
    pub is_friend: bool,
    pub is_constexpr: bool,
    pub is_explicit: bool,
    pub is_virtual: bool,
    pub is_mutable: bool,
    pub is_host: bool,
    pub is_device: bool,
    pub is_kernel: bool,
    pub is_shared: bool,
    pub is_constant: bool,
}

impl DeclarationFlags {
    /// Notes a keyword, and returns whether it is a specifier that is no part of a type.
    pub fn add(&mut self, keyword: Keyword) -> bool {
        match keyword {
            Keyword::Typedef => self.is_typedef = true,
            Keyword::Static => self.is_static = true,
            Keyword::Extern => self.is_extern = true,
            Keyword::Friend => self.is_friend = true,
            Keyword::Constexpr => self.is_constexpr = true,
            Keyword::Explicit => self.is_explicit = true,
            Keyword::Virtual => self.is_virtual = true,
            Keyword::Mutable => self.is_mutable = true,
            Keyword::Host => self.is_host = true,
            Keyword::Device => self.is_device = true,
            Keyword::Kernel => self.is_kernel = true,
            Keyword::Shared => self.is_shared = true,
            Keyword::Constant => self.is_constant = true,
            Keyword::Inline | Keyword::Ignored => {}
            _ => return false,
        }
        true
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DeclarationKind {
    Typedef,
    /// `using name = type`, which starts at the type.
    Alias,
    /// `using scope::name` or `namespace name = other`, which starts at the other name.
    Using,
    Variable,
    Function,
    /// The call operator of a lambda, which starts after the captures.
    Lambda,
    Enum,
    Enumerator,
}

/// How a function's declaration ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FunctionEnd {
    Prototype,
    /// The index of the body's `{`, or of the `:` or `try` before it.
    Body(usize),
    Defaulted,
    Deleted,
}

/// One declared name outside any function, and where its parts are among the tokens.
#[derive(Clone)]
pub struct Declaration {
    pub kind: DeclarationKind,
    pub scope: ScopeId,
    /// The `<` of each `template <...>` before the declaration.
    pub headers: SmallVec<[usize; 1]>,
    /// The first specifier, and the end of the specifiers.
    pub specifiers: Range<usize>,
    pub declarator: usize,
    pub name: SkippedName,
    pub flags: DeclarationFlags,
    /// The `(` of a function's parameters.
    pub parameters: Option<usize>,
    pub end: FunctionEnd,
    /// The `requires`, or a concept's name among the template's parameters.
    pub constraint: Option<usize>,
    pub meaning: Progress<Entity>,
}

pub struct Enum {
    pub name: SymbolId,
    /// The scope of the enumerators.
    pub scope: ScopeId,
    pub is_scoped: bool,
    pub underlying: Arithmetic,
    /// The type that the values have in arithmetic.
    pub promoted: Arithmetic,
}

/// Results that would be costly to work out again, or whose identity matters.
#[derive(Default)]
pub struct Caches {
    /// The classes and enums, by the index of their keyword and the scope of their definition.
    pub defined_types: FxHashMap<(usize, ScopeId), Progress<Type>>,
    /// The qualified names and those with template arguments, by their first token, their scope
    /// and the element of any pack. Each has the index of the token after it.
    pub names: FxHashMap<(usize, ScopeId, Option<usize>), (Name, usize)>,
    pub template_parameters: FxHashMap<usize, Rc<[TemplateParameter]>>,
    pub instances: FxHashMap<(TemplateId, ListId), Progress<Entity>>,
    /// The arguments of each specialisation of a class or a variable, with placeholders.
    pub specialisations: FxHashMap<DeclarationId, Rc<[TemplateArgument]>>,
    /// The declared functions, by their template arguments.
    pub functions: FxHashMap<(DeclarationId, Option<ListId>), Progress<CppFunctionId>>,
    /// The parameters of function templates, by the scope and the arguments that are explicit.
    pub patterns: FxHashMap<(DeclarationId, ScopeId, ListId), Rc<[Parameter]>>,
    /// For each variable that stands for a capture, the declared type of what was captured.
    pub captured_types: FxHashMap<VariableId, Type>,
}

macro_rules! tables {
    ($($id:ident $table:ident $node:ident,)*) => {
        #[derive(Default)]
        pub struct Entities {
            $($table: Vec<$node>,)*
        }

        $(
            #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
            pub struct $id(u32);

            impl std::ops::Index<$id> for Entities {
                type Output = $node;

                fn index(&self, id: $id) -> &$node {
                    &self.$table[id.0 as usize]
                }
            }

            impl std::ops::IndexMut<$id> for Entities {
                fn index_mut(&mut self, id: $id) -> &mut $node {
                    &mut self.$table[id.0 as usize]
                }
            }

            impl $node {
                pub fn add_to(self, entities: &mut Entities) -> $id {
                    entities.$table.push(self);
                    $id(entities.$table.len() as u32 - 1)
                }
            }
        )*
    };
}

tables! {
    ScopeId scopes Scope,
    DeclarationId declarations Declaration,
    ClassId classes Class,
    EnumId enums Enum,
    TemplateId templates Template,
    CppFunctionId functions CppFunction,
}

impl ScopeId {
    pub const GLOBAL: Self = Self(0);
}
