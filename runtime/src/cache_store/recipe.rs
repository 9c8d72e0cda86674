//! Recipes: everything needed to compile a program again, on a machine that has none of its files.
//! Recordings and bundles hold them as JSON, so fields may be added with defaults, but none may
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
    /// OpenCL C, PTX or SPIR-V. For a block it is the IR's text form, which has a version of its
    /// own.
    pub text: FileContents,
    /// The contents of each path that an include tried, or `None` if there was no file.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub includes: BTreeMap<PathBuf, Option<FileContents>>,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum FileContents {
    Text(String),
    Bytes(Vec<u8>),
}

impl Recipe {
    pub(super) fn to_json(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("the front end makes its paths of text")
    }
}

impl From<&[u8]> for FileContents {
    fn from(bytes: &[u8]) -> Self {
        str::from_utf8(bytes)
            .map_or_else(|_| Self::Bytes(bytes.into()), |text| Self::Text(text.into()))
    }
}

impl From<FileContents> for Arc<[u8]> {
    fn from(contents: FileContents) -> Self {
        match contents {
            FileContents::Text(text) => text.into_bytes().into(),
            FileContents::Bytes(bytes) => bytes.into(),
        }
    }
}
