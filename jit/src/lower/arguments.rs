//! Gives a kernel's arguments their places: in the argument block while there is room, and then in the spill memory.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexSet;

use super::launch::{STRIDE, Wanted};
use crate::diagnostic::Diagnostic;
use crate::ir::{Builder, Function, Op, ParamKind, Signature, Space, Type, Value, Values};
use crate::layout::{Field, Layout, Memory, Source, Use};
use crate::target::Target;

/// What a binding takes of [`Target::argument_bytes`].
const BINDING_BYTES: u64 = 8;
const MAX_SPILLED_BYTES: u64 = 1 << 24;
const SPILL: Source = Source::Address(Memory::Spill);

#[derive(Clone, Copy)]
enum Place {
    Block(u32),
    Spill(u32),
}

pub fn place(
    function: &mut Function,
    signature: &Signature,
    wanted: &IndexSet<Wanted>,
    layout: &mut Layout,
    target: &Target,
) -> Result<(), Diagnostic> {
    let mut used = BTreeSet::new();
    function.body.walk(&mut |inst| {
        if let Op::Argument(offset) = inst.op {
            used.insert((offset / STRIDE) as usize);
        }
    });
    let used: Vec<_> = used.into_iter().map(|index| wanted[index]).collect();
    let places = plan(&used, signature, layout, target)?;
    Builder::rewrite(function, &mut |builder, inst| {
        let Op::Argument(offset) = inst.op else { return None };
        let (wanted, ty) = (wanted[(offset / STRIDE) as usize], builder.ty(inst.result()));
        Some(Values::from_slice(&[fetch(builder, wanted, ty, &places, &layout.bindings)]))
    });
    Ok(())
}

type Places = rustc_hash::FxHashMap<Wanted, Place>;

fn field_bytes(source: Source) -> u32 {
    match source {
        Source::Bytes { size, .. } => size.max(4),
        _ => 8,
    }
}

fn plan(used: &[Wanted], signature: &Signature, layout: &mut Layout, target: &Target) -> Result<Places, Diagnostic> {
    let (mut sources, mut wholes) = (Vec::new(), Vec::new());
    for &wanted in used {
        match wanted {
            Wanted::Field(source) => sources.push(source),
            Wanted::Whole(param) => wholes.push(param),
        }
    }
    // Wide fields first leave no gaps, and addresses are the dearest to fetch from memory.
    sources.sort_by_key(|&source| (Reverse(field_bytes(source)), !matches!(source, Source::Address(_))));
    let binding_bytes = |sources: &[Source]| memories(sources).count() as u64 * BINDING_BYTES;
    let taken = |sources: &[Source]| if target.binds_memory() { binding_bytes(sources) } else { 0 };
    let room = u64::from(target.argument_bytes) / 8 * 8;
    let need: u64 = sources.iter().map(|&source| u64::from(field_bytes(source))).sum();
    if !wholes.is_empty() || need + taken(&sources) > room {
        sources.insert(0, SPILL);
    }
    let too_much = |what: &str, need: u64, limit: u64| {
        let name = &signature.name;
        Diagnostic::error(format!("kernel `{name}` needs {need} bytes for {what}, and the limit is {limit}"))
    };
    let least = taken(&sources) + 8 * u64::from(sources.first() == Some(&SPILL));
    if least > room {
        return Err(too_much("the buffers among its arguments", least, room));
    }

    let mut places = Places::default();
    let (mut block, mut spilled) = (0, 0u64);
    let room = room - taken(&sources);
    for &source in &sources {
        let bytes = field_bytes(source);
        let place = if spilled == 0 && u64::from(block + bytes) <= room {
            layout.fields.push(Field { offset: block, source });
            block += bytes;
            Place::Block(block - bytes)
        } else {
            layout.spilled_fields.push(Field { offset: spilled as u32, source });
            spilled += u64::from(bytes);
            Place::Spill(spilled as u32 - bytes)
        };
        places.insert(Wanted::Field(source), place);
    }
    for param in wholes {
        let ParamKind::Value(element) = signature.params[param as usize].kind else { continue };
        let offset = spilled.next_multiple_of(element.align().into());
        spilled = offset.saturating_add(element.size().max(1));
        if spilled > MAX_SPILLED_BYTES {
            return Err(too_much("the arguments that it takes by value", spilled, MAX_SPILLED_BYTES));
        }
        let source = Source::Bytes { param, offset: 0, size: element.size() as u32 };
        layout.spilled_fields.push(Field { offset: offset as u32, source });
        places.insert(Wanted::Whole(param), Place::Spill(offset as u32));
    }
    layout.argument_bytes = block.next_multiple_of(8);
    layout.spilled_bytes = spilled.next_multiple_of(8) as u32;

    let mut uses: BTreeMap<_, _> = layout.uses.iter().copied().collect();
    for memory in memories(&sources) {
        uses.entry(memory).or_insert(Use { reads: memory == Memory::Spill, writes: false });
    }
    layout.uses = uses.into_iter().collect();
    if target.binds_memory() {
        layout.bindings = memories(&sources).collect();
        layout.bindings.sort_by_key(|&memory| (memory != Memory::Data, memory));
    }
    Ok(places)
}

fn memories(sources: &[Source]) -> impl Iterator<Item = Memory> {
    sources.iter().filter_map(|&source| if let Source::Address(memory) = source { Some(memory) } else { None })
}

fn fetch(builder: &mut Builder, wanted: Wanted, ty: Type, places: &Places, bindings: &[Memory]) -> Value {
    let binding = bindings.iter().position(|&memory| wanted == Wanted::Field(Source::Address(memory)));
    let field_type = if binding.is_some() { Type::I64 } else { ty };
    let field = match places[&wanted] {
        Place::Block(offset) => builder.value(Op::Argument(offset), &[], field_type),
        Place::Spill(offset) => {
            let spill = fetch(builder, Wanted::Field(SPILL), Type::Ptr(Space::Constant), places, bindings);
            let pointer = builder.offset_imm(spill, offset.into());
            if let Wanted::Whole(_) = wanted { pointer } else { builder.load(pointer, field_type) }
        }
    };
    let Some(binding) = binding else { return field };
    let start = builder.value(Op::Binding(binding as u32), &[], ty);
    builder.offset(start, field)
}
