//! The index space of a launch.

/// The work-items of a launch, in one to three dimensions: OpenCL's NDRange, or a CUDA grid counted
/// in threads. A number, an array or a tuple converts into a `Range`.
///
/// ```
/// let tiles = petrary::Range::from([1920, 1080]).in_groups_of([16, 8]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub(crate) size: RangeExtent,
    pub(crate) group: Option<RangeExtent>,
    pub(crate) offset: Option<RangeExtent>,
    pub(crate) shared_bytes: Option<u64>,
}

/// A size or an offset in one to three dimensions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RangeExtent {
    pub dimensions: usize,
    /// The value for each dimension. Unused dimensions hold 1.
    pub sizes: [u64; 3],
}

impl Range {
    /// Sets the size of a work-group (a CUDA thread block). By default Petrary chooses a size for
    /// the device. In OpenCL C 1.2 the size must divide the range.
    #[must_use]
    pub fn in_groups_of(self, size: impl Into<Self>) -> Self {
        Self { group: Some(size.into().size), ..self }
    }

    /// Sets the global offset, which is the id of the first work-item. The default is zero.
    #[must_use]
    pub fn starting_at(self, first: impl Into<Self>) -> Self {
        Self { offset: Some(first.into().size), ..self }
    }

    /// Sets the size of each group's dynamic shared memory, for a kernel in CUDA C that declares an
    /// `extern __shared__` array. It is the third value in CUDA's `<<<grid, block, bytes>>>`.
    #[must_use]
    pub fn with_shared_bytes(self, bytes: usize) -> Self {
        Self { shared_bytes: Some(bytes as u64), ..self }
    }

    pub(crate) fn new(size: RangeExtent, group: Option<RangeExtent>) -> Self {
        Self { size, group, offset: None, shared_bytes: None }
    }

    fn of(given: &[usize]) -> Self {
        let sizes = [0, 1, 2].map(|dimension| given.get(dimension).map_or(1, |&size| size as u64));
        Self::new(RangeExtent { dimensions: given.len(), sizes }, None)
    }
}

impl std::fmt::Display for RangeExtent {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let sizes: Vec<_> = self.sizes[..self.dimensions].iter().map(u64::to_string).collect();
        f.write_str(&sizes.join("x"))
    }
}

macro_rules! conversions {
    ($($ty:ty = |$given:pat_param| $sizes:expr;)*) => {$(
        impl From<$ty> for Range {
            fn from($given: $ty) -> Self {
                Self::of(&$sizes)
            }
        }
    )*};
}
conversions! {
    usize = |x| [x];
    [usize; 1] = |sizes| sizes;
    [usize; 2] = |sizes| sizes;
    [usize; 3] = |sizes| sizes;
    (usize, usize) = |(x, y)| [x, y];
    (usize, usize, usize) = |(x, y, z)| [x, y, z];
}
