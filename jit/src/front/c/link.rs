//! The linker, which points each use of a name that a file only declares at its definition in
//! another file.

use rustc_hash::FxHashMap;

use super::ast::{ExprKind, FunctionId, Linkage, TypedAst, VariableId};
use super::context::FrontContext;
use super::source::SourceSpan;
use super::symbol::SymbolId;
use super::types::{CType, RecordId, SignatureId, TypeTable};

/// A function or a variable that other files can name.
#[derive(Clone, Copy)]
struct Entity {
    index: u32,
    name: SymbolId,
    span: SourceSpan,
    ty: CType,
    linkage: Linkage,
    is_defined: bool,
    is_overloadable: bool,
}

pub fn run(cx: &mut FrontContext, program: &mut TypedAst) {
    let functions = (0..).zip(&program.functions).map(|(index, function)| Entity {
        index,
        name: function.name,
        span: function.span,
        ty: CType::Function(function.signature),
        linkage: function.linkage,
        is_defined: function.body.is_some(),
        is_overloadable: function.is_overloadable,
    });
    let variables = (0..).zip(&program.variables).map(|(index, variable)| Entity {
        index,
        name: variable.name,
        span: variable.span,
        ty: variable.ty.ty,
        linkage: variable.linkage,
        is_defined: variable.data.is_some(),
        is_overloadable: false,
    });
    let same_space =
        |a: u32, b: u32| program[VariableId(a)].ty.space == program[VariableId(b)].ty.space;
    let functions = resolve_declarations(cx, &program.types, functions, |_, _| true);
    let variables = resolve_declarations(cx, &program.types, variables, same_space);

    let follow = |map: &FxHashMap<u32, u32>, index: &mut u32| {
        *index = map.get(index).copied().unwrap_or(*index)
    };
    for expr in &mut program.exprs {
        match &mut expr.kind {
            ExprKind::Call(FunctionId(index), _) => follow(&functions, index),
            ExprKind::Variable(VariableId(index)) => follow(&variables, index),
            _ => {}
        }
    }
    let bases = program
        .variables
        .iter_mut()
        .flat_map(|variable| &mut variable.data)
        .flat_map(|data| &mut data.bases);
    for (_, VariableId(index)) in bases {
        follow(&variables, index);
    }
}

/// Maps the index of each declaration to the index of its definition in another file, and reports
/// conflicts.
fn resolve_declarations(
    cx: &mut FrontContext,
    types: &TypeTable,
    all: impl Iterator<Item = Entity>,
    same_space: impl Fn(u32, u32) -> bool,
) -> FxHashMap<u32, u32> {
    let (defined, declared): (Vec<_>, Vec<_>) = all
        .filter(|entity| entity.linkage != Linkage::Internal)
        .partition(|entity| entity.is_defined);
    let are_same_entity = |a: &Entity, b: &Entity| {
        !(a.is_overloadable || b.is_overloadable) || are_compatible(types, true, a.ty, b.ty)
    };
    let mut by_name = FxHashMap::<SymbolId, Vec<Entity>>::default();
    for entity in defined {
        let known = by_name.entry(entity.name).or_default();
        match known.iter_mut().find(|earlier| are_same_entity(earlier, &entity)) {
            None => known.push(entity),
            Some(_) if entity.linkage == Linkage::Inline => {}
            Some(earlier) if earlier.linkage == Linkage::Inline => *earlier = entity,
            Some(earlier) => {
                cx.error(
                    entity.span,
                    format!("`{}` is defined in two of the linked files", cx.name(entity.name)),
                );
                cx.note(earlier.span, "the other definition is here");
            }
        }
    }
    let mut definition_of = FxHashMap::default();
    for entity in declared {
        let mut candidates = by_name.get(&entity.name).into_iter().flatten();
        let Some(definition) = candidates.find(|definition| are_same_entity(definition, &entity))
        else {
            continue;
        };
        if !are_compatible(types, false, entity.ty, definition.ty)
            || !same_space(entity.index, definition.index)
        {
            cx.error(
                entity.span,
                format!("`{}` is defined with other types in another file", cx.name(entity.name)),
            );
            cx.note(definition.span, "it is defined here");
        }
        definition_of.insert(entity.index, definition.index);
    }
    definition_of
}

/// Returns whether types from two files are compatible. Each file has its own structs and unions,
/// so these are compared by layout, and by name too if `by_name`.
fn are_compatible(types: &TypeTable, by_name: bool, a: CType, b: CType) -> bool {
    let parts = |id: SignatureId| {
        std::iter::once(types[id].result).chain(types[id].params.iter().map(|it| it.ty.ty))
    };
    match (a, b) {
        (CType::Function(a), CType::Function(b)) => {
            parts(a).count() == parts(b).count()
                && parts(a).zip(parts(b)).all(|(a, b)| are_compatible(types, by_name, a, b))
        }
        (CType::Record(a), CType::Record(b)) => {
            let layout = |id: RecordId| Some((types[id].size?, types[id].align));
            layout(a).zip(layout(b)).is_none_or(|(a, b)| a == b)
                && (!by_name || types[a].name == types[b].name)
        }
        _ if let Some((a, b)) = types.pointee(a).zip(types.pointee(b)) => {
            a.space == b.space && are_compatible(types, by_name, a.ty, b.ty)
        }
        (CType::Pipe(_, first), CType::Pipe(_, second))
            if let Some((a, b)) = types.packet(a).zip(types.packet(b)) =>
        {
            first == second && are_compatible(types, by_name, a.ty, b.ty)
        }
        _ if let Some(((a, first), (b, second))) = types.array(a).zip(types.array(b)) => {
            are_compatible(types, by_name, a.ty, b.ty)
                && first.zip(second).is_none_or(|(first, second)| first == second)
        }
        _ => a == b,
    }
}
