//! CUDA's device library, as CUDA C that is read only when a program uses one of its names.

/// Some declarations of the library, which are read together.
#[derive(Clone, Copy)]
pub struct Section {
    /// A number that no other section has.
    pub id: u32,
    /// The name of the section's file, for messages.
    pub file: &'static str,
    pub text: &'static str,
}

/// Returns the sections that declare this identifier in some namespace.
pub fn sections(_name: &[u8]) -> impl Iterator<Item = Section> {
    std::iter::empty()
}
