//! Leaves other kernels' variables out of an extracted module, since every pass would visit them.
//!
//! The program's data is one image for all kernels, so padding takes the place of a constant that
//! is left out.

use std::collections::BTreeSet;

use crate::data::{self, ProgramData};
use crate::diagnostic::Diagnostic;
use crate::ir::{Module, Op, Pos, Space, VarId, Variable};
use crate::passes::extract::extract;

/// With fewer variables than this, visiting them costs less than copying the module once.
const MANY_VARIABLES: usize = 128;

/// Extracts kernels with only the variables that they can reach.
pub struct VariablePruner {
    /// A copy of the module without its variables.
    functions: Module,
    /// The offset of each variable in the program's data.
    offsets: Vec<u64>,
    /// The size of the program's data.
    data_bytes: u64,
    /// The variables that every kernel keeps, since they have to do with pointers in memory.
    always_kept: BTreeSet<VarId>,
}

impl VariablePruner {
    /// Returns `None` if the verified module gains nothing. Checked kernels need all variables, to
    /// look up the pointers that they load.
    pub fn new(module: &Module) -> Result<Option<Self>, Diagnostic> {
        if module.variables.len() < MANY_VARIABLES || module.checks.are_on() {
            return Ok(None);
        }
        let mut always_kept = BTreeSet::new();
        for (index, variable) in module.variables.iter().enumerate() {
            if variable.space == Space::Global || !variable.pointers.is_empty() {
                always_kept.insert(VarId::new(index));
                always_kept.extend(variable.pointers.iter().map(|pointer| pointer.target));
            }
        }
        Ok(Some(Self {
            functions: Module { variables: Vec::new(), ..module.clone() },
            offsets: ProgramData::offsets(module)?,
            data_bytes: ProgramData::of(module)?.size,
            always_kept,
        }))
    }

    /// Like [`extract`], on the module that was given to [`Self::new`].
    pub fn extract(&self, module: &Module, kernels: &[usize]) -> Module {
        let mut part = extract(&self.functions, kernels);
        let mut kept = self.always_kept.clone();
        for function in &part.functions {
            function.body.walk(&mut |inst| {
                if let Op::Address(id) = inst.op {
                    kept.insert(id);
                }
            });
        }

        let kept = Vec::from_iter(kept);
        let mut new_ids = Vec::new();
        let mut data_end = 0;
        for &id in &kept {
            let variable = &module[id];
            if data::is_data(variable) {
                let offset = self.offsets[id.index()];
                part.variables.extend(padding(offset - data_end));
                data_end = offset + data::bytes(variable);
            }
            new_ids.push(part.add_variable(variable.clone()));
        }
        part.variables.extend(padding(self.data_bytes - data_end));

        let renumber = |id: &mut VarId| *id = new_ids[kept.binary_search(id).expect("it was kept")];
        for pointer in part.variables.iter_mut().flat_map(|variable| &mut variable.pointers) {
            renumber(&mut pointer.target);
        }
        for function in &mut part.functions {
            function.body.walk_mut(&mut |inst| {
                if let Op::Address(id) = &mut inst.op {
                    renumber(id);
                }
            });
        }
        part
    }
}

/// Returns a constant that only takes up room, or `None` for no room.
fn padding(bytes: u64) -> Option<Variable> {
    (bytes > 0).then(|| Variable {
        name: "padding".into(),
        space: Space::Constant,
        size: Some(bytes),
        align: 1,
        bytes: Vec::new(),
        pointers: Vec::new(),
        pos: Pos::default(),
    })
}
