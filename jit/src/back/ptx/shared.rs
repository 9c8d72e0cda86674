//! Lays out a kernel's local variables in shared memory.
//!
//! PTX can declare only 48 KiB of them, although devices have more. Beyond that, they move to the
//! start of the launch's dynamic shared memory, and a comment before the entry tells the driver how
//! much to add.

use std::collections::BTreeMap;
use std::fmt::Write;

use crate::ir::{Function, Module, Op, VarId};

/// The symbol of the launch's dynamic shared memory.
pub const DYNAMIC: &str = "$dynamic";

const DECLARABLE_BYTES: u64 = 48 << 10;

pub struct SharedMemory {
    pub declarations: String,
    /// For each variable that is not declared, its offset in [`DYNAMIC`].
    offsets: BTreeMap<VarId, u64>,
    added_bytes: u64,
}

impl SharedMemory {
    pub fn of(module: &Module, function: &Function) -> Self {
        let mut offsets = BTreeMap::new();
        function.body.walk(&mut |inst| {
            if let Op::Address(id) = inst.op {
                offsets.insert(id, 0);
            }
        });
        let mut declarations = String::new();
        let mut end = 0u64;
        for (&id, offset) in &mut offsets {
            let Some(size) = module[id].size.map(|size| size.max(1)) else { continue };
            *offset = end.next_multiple_of(module[id].align.into());
            end = *offset + size;
            _ = writeln!(
                declarations,
                "\t.shared .align {} .b8 $shared{}[{size}];",
                module[id].align, id.0
            );
        }
        if end <= DECLARABLE_BYTES {
            offsets.retain(|&id, _| module[id].size.is_none());
            return Self { declarations, offsets, added_bytes: 0 };
        }
        for (&id, offset) in offsets.iter_mut().filter(|(id, _)| module[**id].size.is_none()) {
            end = end.next_multiple_of(module[id].align.into());
            *offset = end;
        }
        Self { declarations: String::new(), offsets, added_bytes: end }
    }

    /// Returns the operand for a variable's address.
    pub fn address(&self, id: VarId) -> String {
        match self.offsets.get(&id) {
            Some(offset) => format!("{DYNAMIC}+{offset}"),
            None => format!("$shared{}", id.0),
        }
    }

    /// Returns the comment that asks the `cuda` driver for more shared memory, if any is needed.
    pub fn request(&self, entry: &str) -> String {
        match self.added_bytes {
            0 => String::new(),
            bytes => {
                format!("{}{bytes}\n", petrary_target::layout::ptx_shared_bytes_comment(entry))
            }
        }
    }
}
