//! The work-items of a launch.

/// The work-items of a launch, in one to three dimensions. A number, an array or a tuple converts
/// to one.
///
/// ```
/// let tiles = petrary::Range::from([1920, 1080]).in_groups_of([16, 8]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub(crate) size: Extent,
    pub(crate) group: Option<Extent>,
    pub(crate) offset: Option<Extent>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Extent {
    pub dimensions: usize,
    /// One, beyond the dimensions.
    pub sizes: [u64; 3],
}

impl Range {
    /// Sets the size of a group, which is otherwise chosen to suit the device. In OpenCL C 1.2 it
    /// must divide the range.
    #[must_use]
    pub fn in_groups_of(self, size: impl Into<Self>) -> Self {
        Self { group: Some(size.into().size), ..self }
    }

    /// Sets the id of the first work-item, which is otherwise zero.
    #[must_use]
    pub fn starting_at(self, first: impl Into<Self>) -> Self {
        Self { offset: Some(first.into().size), ..self }
    }

    fn of(given: &[usize]) -> Self {
        let sizes = [0, 1, 2].map(|dimension| given.get(dimension).map_or(1, |&size| size as u64));
        Self { size: Extent { dimensions: given.len(), sizes }, group: None, offset: None }
    }
}

impl std::fmt::Display for Extent {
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
