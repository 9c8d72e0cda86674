//! What of a launch decides the code that it needs: its variant, and the group sizes that a driver
//! compiles for. Recordings hold these as JSON for any device, so fields may be added with
//! defaults, and none may change.

use std::borrow::Cow;
use std::collections::BTreeSet;

use petrary_jit::ir::Signature;
use petrary_jit::target::TargetSpec;
use petrary_jit::variant::Variant;
use serde::{Deserialize, Serialize};

use super::argument::{Pass, What};
use super::groups::{self, GroupLimits, Grouping};
use super::variant::{self, Obstacles};
use super::{LocalMemory, bindings, merge, split};
use crate::error::Result;
use crate::program::{Built, RecordedProofs};
use crate::range::{Extent, Range};
use crate::scheduler::Engine;

/// A range so long that it gets the usual groups.
const LONG: u64 = 1 << 20;
/// So many groups of any size make a large launch, and fit one dispatch.
const MANY_GROUPS: u64 = 1 << 14;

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
    /// With `proofs`, what decides the variant. A launch that is too small for one has neither.
    #[serde(default, skip_serializing_if = "Obstacles::are_none")]
    pub obstacles: Obstacles,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proofs: Option<RecordedProofs>,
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

impl Forms {
    /// The recorded launches, or else a large one in the usual groups.
    pub fn launches_or_likely(&self, signature: &Signature) -> Cow<'_, [Form]> {
        if !self.launches.is_empty() {
            return Cow::Borrowed(&self.launches);
        }
        let size = match signature.required_group_size {
            Some([x, y, z]) => vec![u64::from(x) * MANY_GROUPS, y.into(), z.into()],
            None => vec![LONG],
        };
        Cow::Owned(vec![Form { size, ..Form::default() }])
    }
}

impl Form {
    pub(super) fn of(range: Range, arguments: &[Pass<'_>]) -> Self {
        let sizes = |extent: Extent| extent.sizes[..extent.dimensions].to_vec();
        let bytes =
            |argument: &Pass<'_>| if let What::Local { bytes } = argument.what { bytes } else { 0 };
        let first = |index| {
            (0..index).find(|&other| bindings::are_one(arguments, index, other)).unwrap_or(index)
        };
        let local = Some(Vec::from_iter(arguments.iter().map(bytes)))
            .filter(|all| all.iter().any(|&bytes| bytes > 0));
        let buffers = Some(Vec::from_iter((0..arguments.len()).map(first)));
        Self {
            size: sizes(range.size),
            group: range.group.map(sizes).unwrap_or_default(),
            local: local.unwrap_or_default(),
            buffers: buffers
                .filter(|all| !all.iter().copied().eq(0..all.len()))
                .unwrap_or_default(),
            ..Self::default()
        }
    }

    /// What launches have in common that are likely to need the same code, whatever their sizes.
    pub fn class(&self) -> impl Serialize {
        let items = self.size.iter().fold(1u64, |items, &size| items.saturating_mul(size));
        let width = self.group.first().copied().unwrap_or(groups::USUAL_ITEMS);
        let has_whole_groups = self.size.first().is_some_and(|size| size.is_multiple_of(width));
        let magnitude = variant::magnitude(items, TargetSpec::VARIANT_MIN_ITEMS);
        (&self.group, &self.local, &self.buffers, self.obstacles, has_whole_groups, magnitude)
    }

    /// The variant that this launch takes, less its proofs. `None` if it takes none, or the device
    /// would refuse it.
    pub fn variant_kind(&self, target: &TargetSpec, grouping: &Grouping<'_>) -> Option<Variant> {
        let grid = grouping.grid(self.range()?).ok()?;
        let dispatches = split::dispatches(&grid, grouping.limits.count, grouping.layout.guarded)?;
        variant::kind(target, grouping.layout, &grid, &dispatches, self.obstacles)
    }

    /// Which memories share a binding in this launch; empty if none do.
    pub fn slots(&self, engine: &Engine, kernel: &Built) -> Vec<u32> {
        let are_one =
            |a, b| self.buffers.get(a).is_some_and(|first| self.buffers.get(b) == Some(first));
        bindings::usable_slots(engine, kernel, are_one)
    }

    /// Has the driver compile for this launch's groups. A launch that this device would refuse is
    /// left out: its program would have launched otherwise here.
    pub fn load(
        &self,
        engine: &Engine,
        kernel: &Built,
        child: Option<usize>,
        slots: &[u32],
    ) -> Result<()> {
        let layout = kernel.layout_of(child);
        let own = kernel.signature();
        let of_child =
            Signature { required_group_size: layout.required_group_size, ..Signature::default() };
        let signature = if child.is_some() { &of_child } else { own };
        let max_items = kernel.max_group_items(engine, child);
        let grouping = Grouping { limits: GroupLimits::of(engine), signature, layout, max_items };
        let shapes = || {
            let grid =
                grouping.grid(groups::with_declared_group(kernel, self.range()?).ok()?).ok()?;
            let local =
                LocalMemory::place(engine, &own.name, layout, self.local.iter().copied()).ok()?;
            let dispatches = split::dispatches(&grid, engine.info.limits.groups, layout.guarded)?;
            let sizes = BTreeSet::from_iter(
                dispatches.iter().map(|spans| spans.map(|span| span.group_size)),
            );
            Some(sizes.into_iter().map(move |size| kernel.shape(engine, size, local.bytes)))
        };
        shapes()
            .into_iter()
            .flatten()
            .try_for_each(|shape| kernel.loaded(engine, child, shape, slots).map(drop))
    }

    fn range(&self) -> Option<Range> {
        let extent = |given: &[u64]| {
            let sizes = [0, 1, 2].map(|dimension| given.get(dimension).copied().unwrap_or(1));
            (1..=3).contains(&given.len()).then_some(Extent { dimensions: given.len(), sizes })
        };
        Some(Range { size: extent(&self.size)?, group: extent(&self.group), offset: None })
    }
}

/// Compiles and loads the general code as these launches need it, or else as likely ones do.
pub fn prepare(engine: &Engine, kernel: &Built, forms: &Forms) -> Result<()> {
    // Nothing checks another compiler's SPIR-V, so only a launch, which is unsafe, vouches for it.
    if kernel.foreign().is_some() && forms.launches.is_empty() {
        return Ok(());
    }
    let children =
        if forms.launches.is_empty() { likely_children(kernel) } else { forms.children.clone() };
    kernel.warm_sharing(&bindings::general_slots(engine, kernel.layout()))?;
    let mut variants = BTreeSet::new();
    for form in forms.launches_or_likely(kernel.signature()).iter() {
        let slots = form.slots(engine, kernel);
        kernel.warm_sharing(&slots)?;
        form.load(engine, kernel, None, &slots)?;
        variants.insert(slots);
    }
    for child in children.iter().filter(|child| child.index < kernel.layout().children.len()) {
        let size = child.group.map(u64::from).to_vec();
        let form = Form {
            group: size.clone(),
            size,
            local: vec![child.local_bytes.into()],
            ..Form::default()
        };
        variants
            .iter()
            .try_for_each(|slots| form.load(engine, kernel, Some(child.index), slots))?;
    }
    Ok(())
}

/// Those whose groups are known before they are enqueued.
fn likely_children(kernel: &Built) -> Vec<ChildForm> {
    let of_child = |index| {
        let layout = kernel.layout_of(Some(index));
        let free = merge::FREE_GROUPS
            .into_iter()
            .filter(|_| layout.guarded)
            .map(|(_, items)| [items, 1, 1]);
        let groups = layout.required_group_size.map_or_else(|| free.collect(), |fixed| vec![fixed]);
        groups.into_iter().map(move |group| ChildForm { index, group, local_bytes: 0 })
    };
    (0..kernel.layout().children.len()).flat_map(of_child).collect()
}
