//! Finds the branches through which a loop is left.

use rustc_hash::FxHashSet;

use crate::ir::{Label, Op, Region};

/// A construct, and the index of one of its regions.
pub type Branch = (Label, usize);

/// Returns the branches that lie between a loop and a jump out of it.
pub fn branches(body: &Region) -> FxHashSet<Branch> {
    let mut found = FxHashSet::default();
    visit(body, &mut Vec::new(), &mut found);
    found
}

/// `open` lists the branches around the region, each with whether it is a loop's body.
fn visit(region: &Region, open: &mut Vec<(Branch, bool)>, found: &mut FxHashSet<Branch>) {
    for inst in &region.insts {
        let position = |to| {
            open.iter().rposition(|&((label, _), _)| label == to).expect("a jump's target is open")
        };
        let first_left = match inst.op {
            Op::Break(to) => position(to),
            Op::Continue(to) => position(to) + 1,
            Op::Return => 0,
            _ => open.len(),
        };
        let within_loop = open[first_left..].iter().skip_while(|(_, is_loop)| !is_loop);
        found.extend(within_loop.map(|&(branch, _)| branch));
        for (index, inner) in inst.regions.iter().enumerate() {
            let label = inst.op.label().expect("constructs have labels");
            open.push(((label, index), matches!(inst.op, Op::Loop(_))));
            visit(inner, open, found);
            open.pop();
        }
    }
}
