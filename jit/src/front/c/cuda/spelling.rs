//! Spells types and names as C++ does, for messages and for the names of kernels.

use super::CudaParser;
use super::entity::{ClassId, CppFunctionId, ScopeId};
use super::operand::Operand;
use super::scope::ScopeKind;
use super::types::{Arithmetic, Length, TemplateArgument, Type, TypeKind};
use crate::front::c::symbol::SymbolId;
use crate::front::stack::with_stack;

/// Template arguments are left out of a name that is this long already. The name of a type can be
/// exponentially longer than its source.
const LONG_NAME: usize = 400;

impl Arithmetic {
    fn name(self) -> &'static str {
        [
            "bool",
            "char",
            "signed char",
            "unsigned char",
            "short",
            "unsigned short",
            "int",
            "unsigned int",
            "long",
            "unsigned long",
            "long long",
            "unsigned long long",
            "__int128",
            "unsigned __int128",
            "_Float16",
            "float",
            "double",
            "long double",
        ][self as usize]
    }
}

impl CudaParser<'_> {
    pub(super) fn type_name(&self, ty: Type) -> String {
        let mut text = String::new();
        self.write_type(&mut text, ty, "");
        text
    }

    /// Spells the types of a call's arguments.
    pub(super) fn list_types(&self, args: &[Operand]) -> String {
        Vec::from_iter(args.iter().map(|arg| format!("`{}`", self.type_name(arg.ty)))).join(", ")
    }

    /// Spells a name with its namespaces and classes.
    pub(super) fn qualified_name(&self, scope: ScopeId, name: SymbolId) -> String {
        let mut text = String::new();
        self.write_qualifier(&mut text, Some(scope));
        text + &self.c.cx.name(name)
    }

    /// Spells a function's name with its template arguments.
    pub(super) fn function_name(&self, id: CppFunctionId) -> String {
        let function = &self.entities[id];
        let name = match function.class {
            Some(class) if function.name == self.special.constructor => self.entities[class].name,
            _ => function.name,
        };
        let mut text = self.qualified_name(function.scope, name);
        if let Some(arguments) = function.template_arguments {
            self.write_template_arguments(&mut text, &self.types.list(arguments));
        }
        text
    }

    fn write_qualifier(&self, text: &mut String, scope: Option<ScopeId>) {
        let Some(scope) = scope else { return };
        let parent = self.entities[scope].parent;
        match self.entities[scope].kind {
            ScopeKind::Class(class) => self.write_class(text, class),
            ScopeKind::Namespace(name) if name != SymbolId::NONE => {
                self.write_qualifier(text, parent);
                *text += &self.c.cx.name(name);
            }
            ScopeKind::Block => return,
            _ => return self.write_qualifier(text, parent),
        }
        *text += "::";
    }

    fn write_class(&self, text: &mut String, id: ClassId) {
        let class = &self.entities[id];
        self.write_qualifier(text, Some(class.parent));
        match class.name {
            _ if class.captures.is_some() => *text += "(lambda)",
            SymbolId::NONE => *text += "(unnamed)",
            name => *text += &self.c.cx.name(name),
        }
        if let Some((_, arguments)) = class.instance {
            self.write_template_arguments(text, &self.types.list(arguments));
        }
    }

    pub(super) fn write_template_arguments(
        &self,
        text: &mut String,
        arguments: &[TemplateArgument],
    ) {
        text.push('<');
        for (index, argument) in self.flatten(arguments).into_iter().enumerate() {
            if index > 0 {
                *text += ", ";
            }
            if text.len() > LONG_NAME {
                *text += "...";
                break;
            }
            match argument {
                TemplateArgument::Type(ty) => self.write_type(text, ty, ""),
                TemplateArgument::Value(bits, Type::BOOL) => *text += &(bits != 0).to_string(),
                TemplateArgument::Value(bits, ty) => {
                    *text += &self.integer_of(bits.into(), ty).to_string();
                }
                TemplateArgument::Template(id) => {
                    let template = &self.entities[id];
                    *text += &self.qualified_name(template.scope, template.name);
                }
                _ => text.push('?'),
            }
        }
        text.push('>');
    }

    /// Writes a type around `inner`, which has the declarators so far.
    fn write_type(&self, text: &mut String, ty: Type, inner: &str) {
        let words = [ty.is_const.then_some("const "), ty.is_volatile.then_some("volatile ")];
        let qualifiers = String::from_iter(words.into_iter().flatten());
        let grouped =
            if inner.starts_with(['*', '&']) { format!("({inner})") } else { inner.into() };
        let derived = match ty.kind {
            TypeKind::Pointer(id) => Some((self.types.get(id), format!("*{qualifiers}{inner}"))),
            TypeKind::Reference(id) => Some((self.types.get(id), format!("&{inner}"))),
            TypeKind::RvalueReference(id) => Some((self.types.get(id), format!("&&{inner}"))),
            _ if let Some((element, length)) = self.types.array(ty) => match length {
                Length::Known(length) => Some((element, format!("{grouped}[{length}]"))),
                _ => Some((element, format!("{grouped}[]"))),
            },
            _ if let Some((result, params)) = self.types.signature(ty) => {
                // Only plain parameters are spelled, so that the name stays short.
                let name = |&param: &Type| param.arithmetic().map_or("...", Arithmetic::name);
                let params = Vec::from_iter(params.iter().map(name)).join(", ");
                Some((result, format!("{grouped}({params})")))
            }
            _ => None,
        };
        if let Some((base, inner)) = derived {
            return with_stack(|| self.write_type(text, base, &inner));
        }
        *text += &qualifiers;
        match ty.kind {
            TypeKind::Void => *text += "void",
            TypeKind::Number(arithmetic) => *text += arithmetic.name(),
            TypeKind::Null => *text += "std::nullptr_t",
            TypeKind::Class(id) => self.write_class(text, id),
            TypeKind::Enum(id) => match self.entities[id].name {
                SymbolId::NONE => *text += "enum",
                name => *text += &self.qualified_name(self.entities[id].scope, name),
            },
            TypeKind::BracedList(_) => *text += "{...}",
            TypeKind::Overloads(_) => *text += "(function)",
            _ => *text += "auto",
        }
        if !inner.is_empty() {
            text.push(' ');
            *text += inner.trim_end();
        }
    }
}
