//! Loads the captures of a large record one at a time, each just before it is used.
//!
//! A captured array is one `enqueue` operand for each element. If all were loaded first, thousands
//! of values would be live across thousands of stores, and register allocation would take quadratic
//! time.

use rustc_hash::FxHashMap;

use crate::analysis::definitions::Definitions;
use crate::ir::{AccessFlags, Builder, Effect, Function, Inst, Op, Value};

/// A record of more units has its captures loaded late.
pub const LARGE_RECORD_UNITS: u32 = 64;

/// The loads of a function that would give the same value if they were repeated at the current
/// instruction.
pub struct RepeatableLoads {
    definitions: Definitions,
    loads: FxHashMap<Value, RepeatableLoad>,
}

struct RepeatableLoad {
    access: AccessFlags,
    base: Value,
    offset: i32,
}

impl RepeatableLoads {
    pub fn new(function: &Function) -> Self {
        Self { definitions: Definitions::of(function), loads: FxHashMap::default() }
    }

    /// Moves past an instruction. Call this for each one, in the order of the text.
    pub fn advance(&mut self, function: &Function, inst: &Inst) {
        match inst.op {
            Op::Load(access) if !access.volatile => {
                let (base, offset) = self.definitions.base_and_offset(function, inst.args[0]);
                self.loads.insert(inst.result(), RepeatableLoad { access, base, offset });
            }
            // A store later in a loop's text runs before the next round.
            Op::Loop(_) => self.loads = FxHashMap::default(),
            _ if inst.op.effect() == Effect::SideEffect => self.loads = FxHashMap::default(),
            _ => {}
        }
    }

    /// Emits the load of a value again if that is possible, and otherwise returns the value.
    pub fn repeat(&self, builder: &mut Builder, value: Value) -> Value {
        let Some(&RepeatableLoad { access, base, offset }) = self.loads.get(&value) else {
            return value;
        };
        let pointer = builder.offset_imm(base, offset.into());
        builder.value(Op::Load(access), &[pointer], builder.ty(value))
    }
}
