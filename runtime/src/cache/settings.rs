//! How the cache behaves, and the variables that say so.

use std::path::PathBuf;

use super::{CACHE, Cache, Folder};
use crate::error::{Error, Result};
use crate::variables::{parsed, variable};

/// What the cache does with the disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// It reads and writes.
    On,
    /// It leaves the disk alone.
    Off,
    /// It only reads.
    ReadOnly,
    /// It reads and writes, and a kernel that is not cached is an [`Error::NotCached`].
    Required,
}

/// How the cache behaves.
///
/// ```no_run
/// let mut settings = petrary::cache::Settings::from_environment()?;
/// settings.layers.push("/usr/share/my-program/kernels".into());
/// settings.apply()?;
/// # Ok::<(), petrary::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// `PETRARY_CACHE`: `on`, `off`, `read-only` or `required`.
    pub mode: Mode,
    /// `PETRARY_CACHE_DIR`; by default `petrary` in the platform's cache folder.
    pub folder: Option<PathBuf>,
    /// `PETRARY_CACHE_LAYERS`, a list like `PATH`: folders that are read after that one, and never
    /// written.
    pub layers: Vec<PathBuf>,
    /// `PETRARY_CACHE_SIZE`: the most that the folder holds; by default 1 GiB.
    pub disk_bytes: u64,
    /// `PETRARY_CACHE_MEMORY`: the most that is kept in memory with one device open; by default 256
    /// MiB.
    pub memory_bytes: u64,
    /// `PETRARY_CACHE_TRUST=1`: whether to load machine code from folders that other users can
    /// write.
    pub trusts_others: bool,
    /// `PETRARY_RECORD`: a file to which all that the program builds is added, for a
    /// [`Warmup`](super::Warmup).
    pub recording: Option<PathBuf>,
}

impl Settings {
    /// What the variables say, and the defaults for those that are empty.
    pub fn from_environment() -> Result<Self> {
        let mode = |text: &str| match text {
            "on" => Some(Mode::On),
            "off" => Some(Mode::Off),
            "read-only" => Some(Mode::ReadOnly),
            "required" => Some(Mode::Required),
            _ => None,
        };
        let size =
            |name| parsed(name, "a size such as `500MB` or `2GiB`", |text| text.parse().ok());
        let bytes = |size: bytesize::ByteSize| size.as_u64();
        let flag = |text: &str| ["0", "1"].contains(&text).then_some(text == "1");
        let layers = variable("PETRARY_CACHE_LAYERS").unwrap_or_default();
        Ok(Self {
            mode: parsed("PETRARY_CACHE", "`on`, `off`, `read-only` or `required`", mode)?
                .unwrap_or(Mode::On),
            folder: variable("PETRARY_CACHE_DIR")
                .map(Into::into)
                .or_else(|| Some(dirs::cache_dir()?.join("petrary"))),
            layers: std::env::split_paths(&layers)
                .filter(|path| !path.as_os_str().is_empty())
                .collect(),
            disk_bytes: size("PETRARY_CACHE_SIZE")?.map_or(1 << 30, bytes),
            memory_bytes: size("PETRARY_CACHE_MEMORY")?.map_or(256 << 20, bytes),
            trusts_others: parsed("PETRARY_CACHE_TRUST", "`0` or `1`", flag)?.unwrap_or(false),
            recording: variable("PETRARY_RECORD").map(Into::into),
        })
    }

    /// Has this process use them. It must come before anything is built.
    pub fn apply(&self) -> Result<()> {
        let is_late = CACHE.get().is_some() || CACHE.set(Ok(Cache::new(self)?)).is_err();
        if is_late {
            return Err(Error::invalid("the cache is in use already; apply its settings first"));
        }
        _ = super::APPLIED.set(self.clone());
        Ok(())
    }

    /// The writable folder, whatever the mode.
    pub fn own_folder(&self) -> Result<Folder> {
        let missing =
            || Error::invalid("this user has no cache folder; name one in PETRARY_CACHE_DIR");
        Ok(Folder::new(self.folder.as_ref().ok_or_else(missing)?, self))
    }
}
