//! The keys of cache entries.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

/// Raise this whenever a type that entries hold changes, or the way in which a driver loads code.
const CONTENTS_VERSION: u32 = 6;

/// A hash of everything in Petrary itself that an entry depends on. It does not depend on the
/// program that uses Petrary.
pub static BUILD: LazyLock<Key> = LazyLock::new(|| {
    Key::of(&(
        env!("CARGO_PKG_VERSION"),
        CONTENTS_VERSION,
        petrary_jit::BUILD,
        petrary_target::SOURCES,
    ))
});

/// A hash of content.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Key(pub(super) [u8; 32]);

impl Key {
    pub fn of_bytes(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes).into())
    }

    pub fn of(parts: &impl Serialize) -> Self {
        Self::of_bytes(&postcard::to_stdvec(parts).expect("keys are made of plain data"))
    }

    pub fn hex(self) -> String {
        blake3::Hash::from(self.0).to_hex().as_str().into()
    }
}

/// The kind of a cache entry. Bundles store these numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum EntryKind {
    Outline = 1,
    Code = 2,
    Binary = 3,
    Source = 4,
}

impl EntryKind {
    pub(super) const ALL: [Self; 4] = [Self::Outline, Self::Code, Self::Binary, Self::Source];

    /// Returns the extension of this kind's files.
    pub fn name(self) -> &'static str {
        match self {
            Self::Outline => "outline",
            Self::Code => "code",
            Self::Binary => "binary",
            Self::Source => "source",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct EntryId {
    pub(super) kind: EntryKind,
    pub(super) key: Key,
}

impl EntryId {
    /// Returns the id of the entry that depends on `parts`, and on this build of the compiler.
    pub fn new(kind: EntryKind, parts: &impl Serialize) -> Self {
        Self { kind, key: Key::of(&(kind as u8, *BUILD, parts)) }
    }
}
