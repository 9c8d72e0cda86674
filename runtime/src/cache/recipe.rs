//! All that it takes to compile a program again, on a machine that has none of its files.
//! Recordings and bundles hold this as JSON, so fields may be added with defaults, and none may
//! change.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Recipe {
    pub name: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub options: String,
    /// OpenCL C, PTX, SPIR-V, or for a block the text form of the IR, which has a version of its
    /// own.
    pub text: Contents,
    /// Each path that an include tried, and what was there.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub includes: BTreeMap<PathBuf, Option<Contents>>,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum Contents {
    Text(String),
    Bytes(Vec<u8>),
}

impl Recipe {
    pub(super) fn to_json(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("the front end makes its paths of text")
    }
}

impl From<&[u8]> for Contents {
    fn from(bytes: &[u8]) -> Self {
        str::from_utf8(bytes)
            .map_or_else(|_| Self::Bytes(bytes.into()), |text| Self::Text(text.into()))
    }
}

impl From<Contents> for Arc<[u8]> {
    fn from(contents: Contents) -> Self {
        match contents {
            Contents::Text(text) => text.into_bytes().into(),
            Contents::Bytes(bytes) => bytes.into(),
        }
    }
}
