//! What entries are known by.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

/// Goes up whenever a type that entries hold changes, or the way in which a driver loads code.
const CONTENTS_VERSION: u32 = 5;

/// Stands for all that an entry depends on in Petrary itself, and for nothing of the program around
/// it.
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

/// Bundles hold these numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Outline = 1,
    Code = 2,
    Binary = 3,
    Source = 4,
}

impl Kind {
    pub(super) const ALL: [Self; 4] = [Self::Outline, Self::Code, Self::Binary, Self::Source];

    /// It ends the names of its files.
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
pub struct Id {
    pub(super) kind: Kind,
    pub(super) key: Key,
}

impl Id {
    /// The entry that depends on these parts, and on this build of the compiler.
    pub fn new(kind: Kind, parts: &impl Serialize) -> Self {
        Self { kind, key: Key::of(&(kind as u8, *BUILD, parts)) }
    }
}
