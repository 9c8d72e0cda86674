//! What of a launch decides the code that it needs: its variant, and the group sizes that a driver compiles for.
//! Recordings hold these as JSON for any device, so fields may be added with defaults, and none may change.

use std::collections::BTreeSet;

use petrary_jit::ir::Signature;
use serde::{Deserialize, Serialize};

use super::argument::{Pass, What};
use super::groups::{self, Grouping};
use super::{LocalMemory, bindings, merge, split};
use crate::error::Result;
use crate::program::Built;
use crate::range::{Extent, Range};
use crate::scheduler::Engine;

/// A range so long that it gets the usual groups.
const LONG: u64 = 1 << 20;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Form {
    pub size: Vec<u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub group: Vec<u64>,
    /// The bytes of local memory for each parameter; empty if none has any.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub local: Vec<u64>,
    /// For each parameter, the first that has the same buffer; empty if none share one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub buffers: Vec<usize>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ChildForm {
    pub index: usize,
    pub group: [u32; 3],
    #[serde(default)]
    pub local_bytes: u32,
}

/// How one kernel was launched; nothing if that is not known.
#[derive(Clone, Default)]
pub struct Forms {
    pub launches: Vec<Form>,
    pub children: Vec<ChildForm>,
}

impl Form {
    pub(super) fn of(range: Range, arguments: &[Pass<'_>]) -> Self {
        let sizes = |extent: Extent| extent.sizes[..extent.dimensions].to_vec();
        let bytes = |argument: &Pass<'_>| if let What::Local { bytes } = argument.what { bytes } else { 0 };
        let first = |index| (0..index).find(|&other| bindings::are_one(arguments, index, other)).unwrap_or(index);
        let local = Some(Vec::from_iter(arguments.iter().map(bytes))).filter(|all| all.iter().any(|&bytes| bytes > 0));
        let buffers = Some(Vec::from_iter((0..arguments.len()).map(first)));
        Self {
            size: sizes(range.size),
            group: range.group.map(sizes).unwrap_or_default(),
            local: local.unwrap_or_default(),
            buffers: buffers.filter(|all| !all.iter().copied().eq(0..all.len())).unwrap_or_default(),
        }
    }

    fn range(&self) -> Option<Range> {
        let extent = |given: &[u64]| {
            let sizes = [0, 1, 2].map(|dimension| given.get(dimension).copied().unwrap_or(1));
            (1..=3).contains(&given.len()).then_some(Extent { dimensions: given.len(), sizes })
        };
        Some(Range { size: extent(&self.size)?, group: extent(&self.group), offset: None })
    }
}

/// Compiles and loads what these launches need, or else what likely ones do.
pub fn prepare(engine: &Engine, kernel: &Built, forms: &Forms) -> Result<()> {
    // Nothing checks another compiler's SPIR-V, so only a launch, which is unsafe, vouches for it.
    if kernel.foreign().is_some() && forms.launches.is_empty() {
        return Ok(());
    }
    let required = kernel.signature().required_group_size;
    let likely = [Form { size: required.map_or(vec![LONG], |size| size.map(u64::from).into()), ..Form::default() }];
    let launches = if forms.launches.is_empty() { &likely[..] } else { &forms.launches };
    let children = if forms.launches.is_empty() { likely_children(kernel) } else { forms.children.clone() };
    kernel.warm_sharing(&bindings::general_slots(engine, kernel.layout()))?;
    let mut variants = BTreeSet::new();
    for form in launches {
        let are_one = |a, b| form.buffers.get(a).is_some_and(|first| form.buffers.get(b) == Some(first));
        let slots = bindings::usable_slots(engine, kernel, are_one);
        kernel.warm_sharing(&slots)?;
        load(engine, kernel, None, form, &slots)?;
        variants.insert(slots);
    }
    for child in children.iter().filter(|child| child.index < kernel.layout().children.len()) {
        let size = child.group.map(u64::from).to_vec();
        let form = Form { group: size.clone(), size, local: vec![child.local_bytes.into()], ..Form::default() };
        variants.iter().try_for_each(|slots| load(engine, kernel, Some(child.index), &form, slots))?;
    }
    Ok(())
}

/// Those whose groups are known before they are enqueued.
fn likely_children(kernel: &Built) -> Vec<ChildForm> {
    let of_child = |index| {
        let layout = kernel.layout_of(Some(index));
        let free = merge::FREE_GROUPS.into_iter().filter(|_| layout.guarded).map(|(_, items)| [items, 1, 1]);
        let groups = layout.required_group_size.map_or_else(|| free.collect(), |fixed| vec![fixed]);
        groups.into_iter().map(move |group| ChildForm { index, group, local_bytes: 0 })
    };
    (0..kernel.layout().children.len()).flat_map(of_child).collect()
}

/// A form that this device would refuse is left out: its program would have launched otherwise here.
fn load(engine: &Engine, kernel: &Built, child: Option<usize>, form: &Form, slots: &[u32]) -> Result<()> {
    let (layout, own) = (kernel.layout_of(child), kernel.signature());
    let of_child = Signature { required_group_size: layout.required_group_size, ..Signature::default() };
    let signature = if child.is_some() { &of_child } else { own };
    let grouping = Grouping { info: &engine.info, signature, layout, max_items: kernel.max_group_items(engine, child) };
    let shapes = || {
        let grid = grouping.grid(groups::with_declared_group(kernel, form.range()?).ok()?).ok()?;
        let local = LocalMemory::place(engine, &own.name, layout, form.local.iter().copied()).ok()?;
        let dispatches = split::dispatches(&grid, engine.info.limits.groups, layout.guarded)?;
        let sizes = BTreeSet::from_iter(dispatches.iter().map(|spans| spans.map(|span| span.group_size)));
        Some(sizes.into_iter().map(move |size| kernel.shape(engine, size, local.bytes)))
    };
    shapes().into_iter().flatten().try_for_each(|shape| kernel.loaded(engine, child, shape, slots).map(drop))
}
