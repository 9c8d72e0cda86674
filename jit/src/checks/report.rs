//! Turns a checked kernel's fault record into a message.

use petrary_target::fault::Checks;
use serde::{Deserialize, Serialize};

use super::images;
use crate::ir::{FaultKind, Pos, Space};

/// The offset that a null pointer gets. No object's size comes near it.
pub const NULL_OFFSET: u64 = 1 << 62;
/// The offset that is added to a pointer into a variable whose function has returned.
pub const DANGLING_OFFSET: u64 = 1 << 61;
pub const NO_OBJECT: u64 = u64::MAX;

/// The sites and objects that the numbers in a checked kernel's fault record stand for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckTable {
    pub checks: Checks,
    sites: Vec<(Pos, CheckSite)>,
    pub objects: Vec<CheckedObject>,
    /// The layout of the shadow memory, if the kernel checks for races.
    pub shadow: Option<super::races::ShadowLayout>,
}

/// The kind of check at one position in the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum CheckSite {
    Access { verb: AccessVerb, bytes: u64, align: u32 },
    Barrier,
    Clock,
    OutsideImage,
    ImageFormat,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum AccessVerb {
    Read,
    Write,
    Update,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckedObject {
    /// The object's name, which is empty if the source gave it none.
    pub name: String,
    pub space: Space,
    pub home: ObjectSize,
}

/// Where an object's size comes from: a kernel's parameter, a constant, or a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ObjectSize {
    Param(u32),
    Bytes(u64),
    /// The object stands for all allocations in the launch's table of shared virtual memory.
    SvmTable,
}

pub struct CheckReport {
    pub message: String,
    pub pos: Pos,
}

impl CheckTable {
    /// Returns a table for these checks, with no sites or objects yet.
    pub(crate) fn new(checks: Checks) -> Self {
        Self { checks, ..Self::default() }
    }

    pub(super) fn add_site(&mut self, pos: Pos, site: CheckSite) -> u32 {
        self.sites.push((pos, site));
        self.sites.len() as u32 - 1
    }

    /// Describes a fault. Its operands are the site, the object, the offset, the object's size or a
    /// race's other site, the work-item's three ids, and those of a race's other work-item.
    pub fn report(
        &self,
        kernel: &str,
        files: &[String],
        kind: FaultKind,
        operands: &[u64],
    ) -> Option<CheckReport> {
        let &[site, object, offset, detail, x, y, z, other_x, other_y, other_z] =
            operands.first_chunk()?;
        let &(pos, site) = self.sites.get(site as usize)?;
        let item = format!("work-item {:?} of kernel `{kernel}`", [x, y, z]);
        let message = match (site, self.objects.get(object as usize)) {
            (CheckSite::Barrier, _) => {
                format!(
                    "{item} waits at a barrier that only {offset} of the {detail} work-items of \
                     its group reach"
                )
            }
            (CheckSite::OutsideImage, _) => {
                images::describe_outside(&item, [object, offset, detail])
            }
            (CheckSite::ImageFormat, _) => images::describe_format(&item, object, offset)?,
            (CheckSite::Clock, _) => {
                let seconds = f64::from(self.checks.time_limit_ms?) / 1000.0;
                format!("kernel `{kernel}` ran past its time limit of {seconds} s, and was stopped")
            }
            (CheckSite::Access { verb, .. }, Some(object)) if kind == FaultKind::Race => {
                let is_known = detail < super::races::UNKNOWN_SITE;
                let known = if is_known { self.sites.get(detail as usize) } else { None };
                let action = match known {
                    Some(&(pos, CheckSite::Access { verb, .. }))
                        if let Some(file) = files.get(pos.file as usize) =>
                    {
                        format!("{verb} it at {file}:{}:{}", pos.line, pos.column)
                    }
                    _ => "uses it".into(),
                };
                let other = [other_x, other_y, other_z];
                format!(
                    "data race on byte {offset} of {object}: work-item {other:?} {action}, and \
                     {item} {verb} it"
                )
            }
            (CheckSite::Access { verb, bytes, align }, object) => {
                let action = format!("{item} {verb} {}", count(bytes));
                let from = |mark| {
                    Some(offset.wrapping_sub(mark) as i64).filter(|it| it.unsigned_abs() < 1 << 48)
                };
                match object {
                    _ if let Some(offset) = from(NULL_OFFSET) => {
                        format!("null pointer: {action} at offset {offset} from it")
                    }
                    Some(object) if let Some(offset) = from(DANGLING_OFFSET) => {
                        format!(
                            "dangling pointer: {action} at offset {offset} of {object}, whose \
                             function has returned"
                        )
                    }
                    None => format!(
                        "out of range: {action} through a pointer into none of its buffers and \
                         variables"
                    ),
                    Some(object) if offset.checked_add(bytes).is_some_and(|end| end <= detail) => {
                        format!(
                            "misaligned: {action} at offset {offset} of {object}, and needs an \
                             alignment of {align}"
                        )
                    }
                    Some(object) => {
                        format!(
                            "out of range: {action} at offset {} of {object}, which has {}",
                            offset as i64,
                            count(detail)
                        )
                    }
                }
            }
        };
        Some(CheckReport { message, pos })
    }
}

fn count(bytes: u64) -> String {
    format!("{bytes} byte{}", if bytes == 1 { "" } else { "s" })
}

impl std::fmt::Display for AccessVerb {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(["reads", "writes", "updates"][*self as usize])
    }
}

impl std::fmt::Display for CheckedObject {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.name[..] {
            _ if self.home == ObjectSize::SvmTable => f.write_str("an SVM allocation"),
            "" => write!(f, "a {} variable", self.space),
            name => write!(f, "{} `{name}`", self.space),
        }
    }
}
